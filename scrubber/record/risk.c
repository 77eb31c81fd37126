#include "scrubber/record/risk.h"

#include "common/path.h"
#include "common/text.h"
#include "scrubber/workspace/names.h"

#include <string.h>

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

static const struct {
    const char *risk;
    const char *const *folders; /* That the path holds. */
    const char *const *names;   /* Patterns. */
} risks[] = {
    {"runs unasked", LIST("/.github/hooks/"), LIST("*.pth", "sitecustomize.py", "usercustomize.py")},
    {"CI workflow",
     LIST("/.github/workflows/", "/.github/actions/", "/.circleci/", "/.buildkite/", "/.gitlab/",
          "/.forgejo/", "/.gitea/", "/.woodpecker/", "/.ci/"),
     LIST(".gitlab-ci.yml", "Jenkinsfile*", "azure-pipelines.y*ml", ".travis.yml", "bitbucket-pipelines.yml",
          ".drone.yml", "cloudbuild.y*ml", "buildspec.y*ml", "action.y*ml")},
    {"build script", LIST("/.cargo/", "/.mvn/", "/gradle/wrapper/", "/.yarn/", "/buildSrc/"),
     LIST("Makefile*", "makefile", "GNUmakefile", "*.mk", "CMakeLists.txt", "*.cmake", "meson.build",
          "*.ninja", "configure", "configure.ac", "build.rs", "build.zig", "setup.py", "setup.cfg",
          "*.gradle", "*.gradle.kts", "gradlew*", "mvnw*", "*.sbt", "Rakefile", "justfile", "Justfile",
          "Taskfile.y*ml", "BUILD", "*.bazel", "*.bzl", ".bazelrc", "*.csproj", "*.targets", "*.props",
          "*.nix", "*.tf", "Dockerfile*", "Containerfile*", "*compose.y*ml", "Vagrantfile", "*.config.js",
          "*.config.[cm]js", "*.config.ts", ".*rc.js", ".*rc.cjs", "[gG]ulpfile.*", "Gruntfile.*", "*.gyp",
          ".pnpmfile.cjs")},
    {"dependencies", LIST("/node_modules/", "/site-packages/"),
     LIST("package.json", "package-lock.json", "npm-shrinkwrap.json", "pnpm-*.yaml", "*.lock", "bun.lockb",
          ".npmrc", ".yarnrc*", "pyproject.toml", "requirements*.txt", "Pipfile", "pip.conf", "Cargo.toml",
          "rust-toolchain*", "go.mod", "go.sum", "go.work", "Gemfile", "*.gemspec", "pom.xml",
          "composer.json", "mix.exs", "Package.swift", "*.wrap", ".tool-versions")},
    {"test setup", LIST(NULL),
     LIST("conftest.py", "pytest.ini", "tox.ini", "noxfile.py", ".mocharc*", ".rspec")},
    {"git settings", LIST(NULL), LIST(".gitattributes", ".gitmodules", ".lfsconfig")},
    {"agent instructions", LIST(NULL),
     LIST("AGENTS*.md", "CLAUDE*.md", "GEMINI.md", "SKILL.md", ".cursorrules", ".windsurfrules",
          ".clinerules", "copilot-instructions.md", ".stint.yaml")},
    {"script", LIST(NULL), LIST("*.sh", "*.bash", "*.zsh", "*.fish", "*.ps1", "*.bat", "*.desktop")},
};

static bool part_runs_unasked(const char *name)
{
    return name_runs_unasked(name, name);
}

const char *risk_by_path(const char *path)
{
    if (path_has_part(path, part_runs_unasked))
        return risks[0].risk;
    AUTO_FREE char *rooted = xasprintf("/%s", path);
    for (size_t i = 0; i < ARRAY_SIZE(risks); i++) {
        STRV_EACH (folder, risks[i].folders)
            if (strstr(rooted, folder))
                return risks[i].risk;
        if (text_matches_any(path_name(rooted), risks[i].names))
            return risks[i].risk;
    }
    return NULL;
}
