# shellcheck shell=bash
# The Debian package, and the installations that tests/install tries.

# debian_changelog VERSION
debian_changelog() {
    local when=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}
    printf 'stint (%s) unstable; urgency=medium\n\n  * Version %s.\n\n -- %s  %s\n' "$1" "$1" \
        "$(sed -n 's/^Maintainer: //p' packaging/debian/control)" "$(date -uR -d "@$when")"
}

# build_package: leaves the .deb in build-release/.
build_package() {
    local tree=build-release/deb version
    build_release -Dprefix=/usr -Dauto_features=enabled
    version=$(sed -n "s/^  version: '\(.*\)',$/\1/p" meson.build)
    rm -rf "$tree" build-release/stint_*.deb
    mkdir "$tree"
    cp -R packaging/debian "$tree/"
    cp LICENSE "$tree/debian/copyright"
    debian_changelog "$version" >"$tree/debian/changelog"
    apparmor_profile /usr/bin/stint >"$tree/apparmor-profile"
    DEB_BUILD_OPTIONS=noautodbgsym env -C "$tree" debian/rules binary
    say "made $(echo build-release/stint_*.deb)"
}

# make_installations: installs into the stage in each way, from one clone of this checkout, and so with one
# compilation. The clone is gone afterwards.
make_installations() {
    local into=$STAGE/installed work=$PWD/build-install
    local snapshot=(git --git-dir "$work/stint.git" --work-tree . -c user.name=dev -c user.email=dev@example.test)
    rm -rf "$work"
    git init --quiet --bare "$work/stint.git"
    "${snapshot[@]}" add --all
    "${snapshot[@]}" -c commit.gpgsign=false commit --quiet --no-verify --message Snapshot
    git clone --quiet "file://$work/stint.git" "$work/stint"
    mkdir "$into"
    (
        cd "$work/stint" || exit
        # With the flags of build/, ccache has nearly every object already.
        meson setup build-release -Dwerror=true
        # With DESTDIR, no AppArmor profile is left behind for a temporary path.
        DESTDIR=$work/root ./dev install --prefix "$into/from-git"
        mv "$work/root$into/from-git" "$into/"

        ./dev package
        mv build-release/stint_*.deb "$into/stint.deb"
        dpkg-deb --extract "$into/stint.deb" "$into/deb"

        meson configure build-release --prefix "$into/bare" --libexecdir lib/private -Dauto_features=disabled
        meson install -C build-release --quiet
    )
    rm -rf "$work"
    chmod -R a+rX "$into"
}

# admit_installations: lets them make user namespaces.
admit_installations() {
    local programs=("$STAGE"/installed/{from-git,deb/usr,bare}/bin/stint)
    apparmor_get_consent "${programs[@]}"
    apparmor_load_temporary "${programs[@]}"
}
