// What a request does when it is repeated, by path, method name or action.
import type { Effect } from '../../model/attempt.js';

/** What a POST to a path does. The first match decides. */
export const PATH_EFFECTS: readonly { path: RegExp; effect: Effect }[] = [
  // Token requests, telemetry, liveness signals and cursors.
  {
    path: /\/oauth2?(\/v[\d.]+)?\/(access_?)?token$|\/(openid-)?connect\/token$|\/access_tokens$/i,
    effect: 'harmless',
  },
  { path: /(^|\/auth|\/v\d)\/token$/, effect: 'harmless' },
  { path: /\/v1\/(traces|metrics|logs)$|\/_search\/scroll$/, effect: 'harmless' },
  { path: /[/.:](heart_?beats?|ping|keep-?alive|health(check)?|poll|pull|status)$/i, effect: 'harmless' },
  // Datadog, InfluxDB and Prometheus keep one point for a series and a time.
  { path: /\/api\/v[12]\/(series|distribution_points|check_run|write)$/, effect: 'harmless' },
  // A handler checks each delivery with its sender: PayPal's IPNs and webhooks, captchas, and App Store receipts.
  { path: /\/cgi-bin\/webscr$|\/siteverify$|\/verify[-_]?(webhook[-_]?)?(signature|receipt)$/i, effect: 'harmless' },
  // Vault counts a renewed lease from now.
  { path: /\/(auth\/token\/renew(-self|-accessor)?|sys\/leases\/renew)$/, effect: 'harmless' },
  // An action that names a final state, such as Shopify's `inventory_levels/set.json`.
  { path: /[/:](set|upsert)(\.json)?$/, effect: 'idempotent' },
  // Plaid reads by cursor.
  { path: /^\/transactions\/sync$/, effect: 'read' },
  // Exchanges that sign a body read accounts by POST: Kraken, Bitfinex, Bitstamp, HTX and Crypto.com. Source: ccxt/ccxt.
  {
    path: /\/0\/private\/((Trade)?Balance(Ex)?|(Open|Closed)Orders|OpenPositions|TradesHistory|TradeVolume|Ledgers|\w+(Status|Methods|Info))$/,
    effect: 'read',
  },
  {
    path: /^\/v2\/auth\/r\/|^\/api\/v2\/(account_balances|open_orders|order_status)(\/|$)|\/private\/user-balance$/,
    effect: 'read',
  },
  { path: /\/v\d\/(contract|swap)_\w*(info|openorders|hisorders|matchresults)(_exact)?$/, effect: 'read' },
  // An exchange sets an order's terms or cancels it, and the client order id there only says which order.
  {
    path: /\/(trade|private|order|api\/v3)\/(amend|edit|modify|cancel)[-_]?(batch[-_]?)?orders?$|\/v\d\/order\/(amend|cancel)(-batch)?$/i,
    effect: 'idempotent',
  },
  // Hyperliquid.
  { path: /^\/info$/, effect: 'read' },
  // Elasticsearch and OpenSearch.
  {
    path: /\/_(m?search(\/template)?|count|mget|field_caps|query(\/async)?|sql(\/\w+)?|ppl|analyze|pit)$/,
    effect: 'read',
  },
  {
    path: /\/_(m?termvectors|explain|rank_eval|terms_enum|render|mvt|has_privileges|simulate(_index)?)(\/|$)/,
    effect: 'read',
  },
  { path: /\/_((async|knn)_search|search_shards|search\/point_in_time)$/, effect: 'read' },
  { path: /\/_(refresh|flush|forcemerge|cache\/clear)$/, effect: 'harmless' },
  { path: /\/_(doc|create)\/[^/]+$|\/_delete_by_query$/, effect: 'idempotent' },
  // CouchDB.
  { path: /\/_(find|all_docs|bulk_get|revs_diff|changes|view\/[^/]+)$/, effect: 'read' },
  // Git fetches by POST. A push names the commit that it replaces, so it applies once.
  { path: /\/git-upload-(pack|archive)$|\/lfs\/(objects\/batch|locks\/verify)$/, effect: 'read' },
  { path: /\/git-receive-pack$/, effect: 'idempotent' },
  // WebDriver finds elements by POST, and goes to a page, frame or window by POST.
  { path: /\/session\/[^/]+\/(((element|shadow)\/[^/]+\/)?elements?|se\/log)$/, effect: 'read' },
  {
    path: /\/session\/[\da-f-]{32,36}\/(url|refresh|timeouts|frame|cookie|print|window(\/(rect|m..imize|fullscreen))?|element\/[^/]+\/clear)$/i,
    effect: 'idempotent',
  },
  // Vulnerability look-ups: npm and OSV.
  { path: /\/npm\/v1\/security\/(audits(\/\w+)?|advisories\/bulk)$|\/querybatch$/, effect: 'read' },
  // Previews, whatever verb makes them, unless they are sent to someone.
  { path: /(?<!send|mail|publish|deploy)[-_]preview$|[/:](dry[-_]?run|freeBusy)$/i, effect: 'read' },
  // Stripe bills each tax calculation.
  { path: /\/v1\/tax\/calculations$/, effect: 'metered' },
  // OpenAI, Anthropic and Bedrock look-ups, then inference.
  { path: /\/(responses\/input_tokens|moderations|count[_-]tokens)$/, effect: 'read' },
  { path: /\/(completions|embeddings|images\/generations|v1\/responses)$/, effect: 'metered' },
  { path: /\/model\/.+\/(invoke(-with-response-stream)?|converse(-stream)?)$/, effect: 'metered' },
  { path: /:(stream)?generateContent$/i, effect: 'metered' },
  // Slack posts every call, reads included.
  { path: /\/api\/(search\.\w+|[\w.]+\.(info|history|replies|members|conversations|test))$/, effect: 'read' },
];

/** `/v1/messages` is inference at Anthropic and sends a message elsewhere. */
export const ANTHROPIC_INFERENCE = {
  path: '/v1/messages',
  host: /^api\.anthropic\.com:/,
  header: 'anthropic-version',
};

/** The last word of a path or of an RPC method that only asks: `/search`, `:batchGet`, `/Service/GetUser`. */
export const READ_WORD =
  /^(search|query|queries|lookup|list|get|find|count|describe|retrieve|validate|preview|estimate|calculate|autocomplete|suggest|geocode|introspect|exists)$/i;
export const READ_PREFIX =
  /^(([Bb]atch)?[Gg]et|[Ll]ist|[Dd]escribe|[Ss]earch|(run)?[Qq]uery|[Ff]ind|[Ll]ookup|[Ff]etch|[Rr]ead)([A-Z_]|$)|^get-/;
/** More ways to ask. A hyphen follows only verbs that are not also nouns, as in `/preview-deployments`. */
export const READ_PHRASE = new RegExp(
  [
    '^([Bb]atch|[Bb]ulk|[Mm]ulti)[-_]?([Gg]et|[Rr]etrieve|[Rr]ead|[Ff]etch|[Ll]ookup|[Ss]earch|[Qq]uery|[Cc]ount)([-_A-Z]|$)',
    '^([Rr]etrieve|[Cc]alculate|[Vv]alidate|[Dd]escribe|[Ff]etch|[Ff]ind)[-_A-Z]',
    '^([Cc]ount|[Pp]review|[Ee]stimate|[Ii]s|[Hh]as)[_A-Z]',
  ].join('|'),
);
/** tRPC can send queries by POST, and then only a procedure's name tells them from mutations. */
export const TRPC = {
  path: /\/trpc\//,
  query: /(^|\.)(by[A-Z]\w*|all|me|whoami|current|infinite\w*|details?|info|stats)$/,
};
/** A path's last word may refine the one before it: `/search/jql`, `/list_folder/continue`. */
export const REFINED_READ = /\/(search|query|list_\w+)\/(?!save|create|index|jobs)[a-z_]+$/;
/** `getOrCreate` and `find_and_modify`, but not `getVendorSettings`. */
export const WRITE_AFTER_ALL =
  /(Or|And|OR_|AND_|(^|[-_]|get|find)(or|and))[-_]?([Cc]reate|[Ii]nsert|[Uu]pdate|[Mm]odify|[Rr]eplace|[Dd]elete|[Ss]et|[Ii]ncrement|[Ss]end|[Ss]ave|[Ss]ubmit|[Pp]ay|[Cc]harge|[Aa]pply|[Rr]edeem|[Gg]enerate|[A-Z]{3})/;

/** What a JSON-RPC method does. The first match decides. */
export const RPC_EFFECTS: readonly { method: RegExp; effect: Effect }[] = [
  // MCP housekeeping says nothing about what a tool did.
  {
    method: /^(initialize|ping|notifications\/.+|[\w/]+\/list|completion\/complete|logging\/setLevel)$/,
    effect: 'harmless',
  },
  { method: /^(resources\/read|prompts\/get|tasks\/(get|result))$/, effect: 'read' },
  {
    method: /^(eth_(getFilterChanges|new\w*Filter|uninstallFilter|(un)?subscribe)|getnewaddress)$/,
    effect: 'harmless',
  },
  // A signed transaction is mined once, however often it is broadcast.
  {
    method:
      /^(eth_send(RawTransaction(Sync)?|UserOperation)|sendrawtransaction|sendTransaction|broadcast_tx_\w+|sui_executeTransactionBlock|author_submitExtrinsic)$/,
    effect: 'deduplicated',
  },
  {
    method:
      /^(eth_(call|estimateGas|blockNumber|chainId|gasPrice|feeHistory|maxPriorityFeePerGas|accounts|syncing)|net_version|(debug_)?trace[_A-Z]\w+)$/,
    effect: 'read',
  },
  {
    method:
      /^(eth_(simulate\w+|callMany|createAccessList|blobBaseFee|protocolVersion|coinbase|supported\w+)|(net|web3|txpool)_[a-z]\w+)$/,
    effect: 'read',
  },
  // Bitcoin Core runs its words together.
  { method: /^((get|list|estimate|decode|validate|verify)(?!or|and)[a-z]+|testmempoolaccept|uptime)$/, effect: 'read' },
  // Solana, Starknet, Sui and Substrate.
  {
    method:
      /^(simulateTransaction|minimumLedgerSlot|starknet_(call|chainId|block\w+|simulate\w+|specVersion|syncing)|sui_(dryRun|devInspect|multiGet)\w+|state_call|system_(chain|health|name|version|properties))$/,
    effect: 'read',
  },
  // CometBFT, NEAR and the XRP Ledger.
  {
    method:
      /^(abci_(query|info)|status|health|block(_results|_search)?|tx(_search)?|validators|gas_price|ledger|fee|server_(info|state)|account_(info|lines|tx|objects|offers))$/,
    effect: 'read',
  },
];

/** What an AWS action does, besides those that start with a read word. The first match decides. */
export const AWS_EFFECTS: readonly { action: RegExp; effect: Effect }[] = [
  {
    action: /^(ReceiveMessage|Get\w*Token|AssumeRole\w*|Decrypt|Encrypt|GenerateDataKey|PollFor\w+|\w+Heartbeat)$/,
    effect: 'harmless',
  },
  { action: /^(Scan|TransactGetItems|FilterLogEvents)$/, effect: 'read' },
  { action: /^((Put|Delete|BatchWrite)Item|(DeleteMessage|ChangeMessageVisibility)(Batch)?)$/, effect: 'idempotent' },
];

/** Paths that serve reads and writes alike, so that only the body tells which a request is. */
export const MULTIPLEXED_PATH = /^\/$|\/(graphql|gql|mcp|rpc|jsonrpc)(\.json)?$/i;

/** OAuth grants that redeem a token which may be good only once. */
export const SINGLE_USE_GRANT = /^(refresh_token|authorization_code)$/;

/** Verbs in a tool's name. */
export const TOOL_WRITE_WORD =
  /^(send|create|post|insert|add|append|charge|pay|refund|transfer|book|place|submit|checkout|buy|sell|issue|publish|schedule|notify|invite|reply|forward|cancel|delete|remove|update|write)$/;
export const TOOL_READ_WORD =
  /^(search|lookup|list|get|read|fetch|find|count|describe|retrieve|validate|preview|estimate|calculate|calculator|check|status|wait|poll|view|show|browse|grep|glob|think|weather|time|snapshot|screenshot)$/;
/** An error that a tool call gets before the tool runs. */
export const TOOL_NEVER_RAN =
  /-3260[012]|validation|invalid.?(param|argument|input)|ZodError|not.?found|unauthori[sz]ed|rate.?limit/i;

/** The error or the result of a call that waits for a person: LangGraph, Pydantic AI and Google's ADK. It runs once approved. */
export const TOOL_AWAITS_APPROVAL =
  /\b(Graph|Node)Interrupt|\bInterrupt\(|ApprovalRequired|CallDeferred|requires confirmation/;

/** Actions that set a state, which a sibling action sets back: a second `start` after a `stop` is meant. */
export const SWITCH_ACTION =
  /[/:](start|stop|pause|resume|open|reopen|close|enable|disable|acquire|release|turn[-_]?o(n|ff)|(de)?activate|(un)?(lock|suspend|archive|subscribe|publish|follow|mute|assign))$/;

/** A route or an operation that moves money, places an order or mails someone. No schedule repeats one unchanged. */
export const ONCE_ONLY_ROUTE =
  /(?<![a-z])([Cc]harge|[Pp]ay(ment|out)?|[Rr]efund|[Tt]ransfer|[Ww]ithdraw(al)?|[Dd]isbursement|[Ii]nvoice(item)?|[Oo]rder|[Ss]hipment|[Bb]ooking|[Ee]?[Mm]ail|sms)s?(?![a-z])|\/merchants\/[^/]+\/transactions(?![a-z/])|[a-z](Charge|Payment|Payout|Refund|Transfer|Invoice|Order|Email)s?(?![a-z])/;

/** One that may take an earlier write back. */
export const TAKES_BACK = /refund|cancel|void|revers|rollback|recall|undo/i;

/** A PATCH that can only set fields, so that a second one changes nothing. Any one condition is enough. */
export const SETTING_PATCH = {
  /** RFC 7396, and Kubernetes' server-side apply. */
  contentType: /^application\/(merge-patch\+json|apply-patch\+)/i,
  /** GitHub's PATCH operations replace values, and none creates a second resource. Source: `@octokit/openapi`. */
  host: /^api\.github\.com:/,
  /** Supabase's PostgREST, where a PATCH is an UPDATE with plain values. */
  path: /^\/rest\/v1\/\w+$/,
  /** Google's standard Update method: aip.dev/134. */
  query: /(^|&)update_?mask[=.]/i,
};

/** The `Prefer` header that makes a POST to PostgREST an upsert. Source: supabase/postgrest-js. */
export const UPSERT_PREFERENCE = /\bresolution=(merge|ignore)-duplicates\b/;
