// Runs the package oidc-provider on loopback, and prints its port. Arguments: the package's folder, the issuer,
// and a file with the TLS certificate and key. Any password signs anybody in.
import { generateKeyPairSync } from "node:crypto";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";

const [folder, issuer, pemFile] = process.argv.slice(2);
const { default: Provider } = await import(`${folder}/lib/index.js`);

const DEVICE = "urn:ietf:params:oauth:grant-type:device_code";
const disabled = new Set();
const events = [];

function client(id, grantTypes) {
  return {
    client_id: id,
    token_endpoint_auth_method: "none",
    grant_types: grantTypes,
    response_types: [],
    redirect_uris: [],
    id_token_signed_response_alg: "ES256",
  };
}

const provider = new Provider(issuer, {
  // It rotates a public client's refresh token at every use, and revokes the grant when it sees one twice.
  clients: [
    client("stint", [DEVICE, "refresh_token"]),
    client("brief", [DEVICE, "refresh_token"]),
    client("no-refresh", [DEVICE]),
  ],
  jwks: { keys: [generateKeyPairSync("ec", { namedCurve: "P-256" }).privateKey.export({ format: "jwk" })] },
  cookies: { keys: ["dummy"] },
  features: { deviceFlow: { enabled: true }, revocation: { enabled: true } },
  claims: { openid: ["sub"], email: ["email"], profile: ["groups"] },
  conformIdTokenClaims: false,
  // An ID token with only a minute to live is never used twice.
  ttl: { IdToken: (_context, _token, { clientId }) => (clientId === "brief" ? 60 : 3600) },
  findAccount: (_context, id) =>
    disabled.has(id)
      ? undefined
      : { accountId: id, claims: () => ({ sub: id, email: `${id}@example.test`, groups: [id.split("-")[0]] }) },
});

provider.on("grant.success", ({ oidc, body }) =>
  events.push({ account: oidc.account.accountId, grant: oidc.params.grant_type, ...body }),
);

provider.use(async (context, next) => {
  if (context.path === "/test/disable") disabled.add(context.query.account);
  if (context.path.startsWith("/test/")) context.body = events;
  else await next();
  if (context.oidc?.route === "device_authorization" && context.status === 200) context.body.interval = 1;
});

const pem = readFileSync(pemFile);
const server = createServer({ cert: pem, key: pem }, provider.callback());
server.listen(0, "127.0.0.1", () => console.log(`port ${server.address().port}`));
process.stdin.on("end", () => process.exit()).resume();
