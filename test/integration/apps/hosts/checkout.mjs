// Each client makes a charge with no key and a payment with one, and sends each again when its reply is lost.
import { request } from 'node:http';
import { text } from 'node:stream/consumers';

const clients = {
  fetch: async (url, headers, body) => (await fetch(url, { method: 'POST', headers, body })).text(),
  http: (url, headers, body) =>
    new Promise((resolve, reject) => {
      request(url, { method: 'POST', headers }, (response) => resolve(text(response)))
        .on('error', reject)
        .end(body);
    }),
};

export async function checkout() {
  for (const [name, post] of Object.entries(clients)) {
    for (const [path, headers] of Object.entries({ charges: {}, payments: { 'idempotency-key': `order-7-${name}` } })) {
      const charge = () => post(`${process.env.UPSTREAM_URL}/${name}/${path}`, headers, '{"cents":500}');
      await charge().catch(async () => {
        await new Promise((resolve) => setTimeout(resolve, 100));
        return charge();
      });
    }
  }
}
