// One calling convention for real HTTP clients. Each resolves to { status, body } and rejects only without an answer.
import './tracing.mjs';
import http from 'node:http';
import https from 'node:https';
import { buffer } from 'node:stream/consumers';

const [{ default: axios }, { default: got }, undici] = await Promise.all(
  ['axios', 'got', 'undici'].map((name) => import(name)),
);

export function nodeRequest(url, { method = 'POST', body, ...options } = {}) {
  return new Promise((resolve, reject) => {
    const request = (url.startsWith('https') ? https : http).request(url, { method, ...options }, (response) => {
      buffer(response).then((bytes) => resolve({ status: response.statusCode, body: bytes }), reject);
    });
    request.on('error', reject).end(body);
  });
}

function viaFetch(fetchFunction) {
  return async (url, { method = 'POST', ...options } = {}) => {
    const response = await fetchFunction(url, { method, ...options });
    return { status: response.status, body: Buffer.from(await response.arrayBuffer()) };
  };
}

const npmAgent = new undici.Agent();

export const clients = {
  fetch: viaFetch(fetch),
  'undici fetch': viaFetch((url, options) => undici.fetch(url, { dispatcher: npmAgent, ...options })),
  async 'undici request'(url, { method = 'POST', ...options } = {}) {
    const response = await undici.request(url, { method, dispatcher: npmAgent, ...options });
    return { status: response.statusCode, body: Buffer.from(await response.body.arrayBuffer()) };
  },
  'node:http': nodeRequest,
  async axios(url, { method = 'POST', body, ...options } = {}) {
    const settings = { url, method, data: body, responseType: 'arraybuffer', validateStatus: null, ...options };
    const response = await axios(settings);
    return { status: response.status, body: response.data };
  },
  async got(url, { method = 'POST', ...options } = {}) {
    const response = await got(url, { method, throwHttpErrors: false, retry: { limit: 0 }, ...options });
    return { status: response.statusCode, body: Buffer.from(response.rawBody) };
  },
};

export const ignore = () => {};

/** POSTs JSON with fetch, whatever comes of it. */
export function post(url, payload = { amount: 5 }, headers = {}) {
  return clients.fetch(url, { body: JSON.stringify(payload), headers }).catch(ignore);
}

export function get(url, headers = {}) {
  return clients.fetch(url, { method: 'GET', headers }).catch(ignore);
}
