import { expect, test } from 'vitest';
import { Hasher } from '../../src/evidence/hasher.ts';
import { templateOf } from '../../src/evidence/http/route-template.ts';

const hasher = new Hasher('test secret');

// What stands in angle brackets must be masked, and all else kept.
test.each([
  '/session/<0a1b2c>/elements',
  '/session/<0a1b2c>/element/<f.0A1B.e.5>/click',
  '/session/<0a1b2c>/execute/sync',
  '/sessions/<ses_1>/events',
  '/v1/checkout/sessions/<cs_1>/line_items',
  '/invoices/create_preview',
  '/invoices/upcoming',
  '/v1/chat/completions',
  '/webhooks/<7>/deliveries',
  '/users/me/paymentmethods',
  '/users/reset-password',
  '/v1/gizmos/<7>/wobble',
  '/api/chat.postMessage',
  '/shop.v1.Gizmos/CreateGizmo',
  '/v1/models/<gem-2>:streamGenerateContent',
  '/v2/orders:by_client_order_id',
  '/logs/_pit',
  '/patients/<jones>',
  '/patients/<banks>',
  '/landlords/<page>',
  '/Users/<jane.smith>',
  '/users/<admin>',
  '/orgs/<data-tools>',
  '/people/<jane-doe>',
  '/customer/<jane.smith>/charge',
  '/landlord/<JaneSmith>',
  '/landlord/<mark.price>',
  '/v1/<jane_doe>/orders',
  '/files/<jane>/<divorce>',
  '/orders/<7>/<invoice-jane-doe.pdf>',
  '/projects/<billing-service>/deploy',
  '/repos/<acme>/<tools>/pulls',
  '/tokens/<abc123:sesame>',
  '/tokens/<abc123:openSesame>',
  '/logins/<jane:password>',
  '/hooks/<7>/<sesame>',
])('%s', (marked) => {
  const { route, resource } = templateOf(marked.replace(/[<>]/g, ''), hasher, []);
  expect(route).toBe(marked.replace(/<.*?>/g, '{id}'));
  expect(resource.replace(/\{.*?\}/g, '{id}')).toBe(route);
});
