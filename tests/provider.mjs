// A real OpenID Connect provider, whose sign-in page is a link for each person.
import { createServer } from "node:http";

const { library, issuer, client, people } = JSON.parse(process.argv[2]);
const { default: Provider } = await import(library);

const provider = new Provider(issuer, {
  clients: [client],
  claims: { email: ["email", "email_verified"], profile: ["preferred_username"], groups: ["groups"] },
  features: { devInteractions: { enabled: false } },
  pkce: { required: () => true },
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...people[sub] }) }),
  // The library's own page would fetch a font.
  renderError: (context, error) => (context.body = error),
});
const protocol = provider.callback();

async function interact(request, response, path, sub) {
  const { params } = await provider.interactionDetails(request, response);
  if (!sub) {
    const links = [...Object.keys(people), "cancel"].map((each) => `<a href="${path}/${each}">${each}</a>`);
    return response.setHeader("Content-Type", "text/html").end(links.join(" "));
  }
  if (sub === "cancel") return provider.interactionFinished(request, response, { error: "access_denied" });
  const grant = new provider.Grant({ accountId: sub, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  const result = { login: { accountId: sub }, consent: { grantId: await grant.save() } };
  return provider.interactionFinished(request, response, result);
}

const { hostname, port } = new URL(issuer);
createServer((request, response) => {
  const [, path, sub] = request.url.match(/^(\/interaction\/[^/]+)(?:\/(.+))?$/) ?? [];
  if (!path) return protocol(request, response);
  interact(request, response, path, sub).catch((error) => response.writeHead(400).end(String(error)));
}).listen(port, hostname, () => console.log("Listening"));
