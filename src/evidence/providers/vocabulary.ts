// The words that APIs build their paths from. Where a name could stand, only these stay readable.
// Routes are part of fingerprints and baselines, so a change here is a change of a stored format.

const setOf = (words: string): ReadonlySet<string> => new Set(words.split(/\s+/));

/** Verbs that act on one resource, so that a repeat is seldom meant. */
export const ACTIONS = setOf(
  `accept activate apply approve archive authorize book cancel capture charge checkout claim close commit complete
  confirm credit debit decline deliver deploy deposit disable dispatch enable execute finalize fulfil fulfill invite
  issue merge notify pay payout place process provision publish redeem refund reject release remind renew resend
  reserve restart resume retry reverse revoke rotate run send settle ship sign start stop submit suspend transfer
  trigger void withdraw`,
);

/** The other verbs. `un`, `re`, `de` and the like before a word need no entry. */
export const VERBS = setOf(
  `abandon abort ack acknowledge acquire add adjust advance aggregate allocate allow analyse analyze annotate append
  assign associate attach authenticate authorise autocomplete ban begin bind block browse buy bypass calculate
  change check clear click clone collect compare compute configure connect consume continue convert copy count
  create debug decode decrease decrement decrypt delete deny describe destroy detach detect discard discover dismiss
  download drain drop duplicate edit embed encode encrypt enqueue enroll estimate evaluate exchange exec expand
  expire explain export extend extract fail fetch find finish flush follow forgot fork forward freeze generate get
  hide hold ignore import increase increment ingest init initialize initiate insert inspect install introspect
  invalidate invoke join kick kill launch leave link list load lock login logout lookup make maximize migrate
  minimize modify move mute navigate open opt parse patch pause pin ping poll predict prepare preview print promote
  prune pull purchase purge push put query rank read reboot receive recognize recommend reconcile recover redact
  refresh register remove rename render reorder replace replay reply request rerun reset resize resolve restore
  retrieve return reveal revert rollback save scale scan schedule scroll search select sell set share show shutdown
  signin signout signup simulate skip split subscribe suggest swap switch sync terminate test toggle track
  transcribe transform translate truncate turn undo update upgrade upload upsert validate verify vote wait watch wipe
  write`,
);

/** Words that pick from a collection without naming a member. */
export const SELECTORS = setOf(
  `active all available batch bulk by current default history index info latest me mine my new next pending popular
  recent related self similar status summary token trending upcoming`,
);

/** All other words, in the singular. */
export const NOUNS = setOf(
  `a about abuse access account ach acl action activity actor ad adapter additional addon address admin advisory
  agent agreement ai alarm album alert alias allowance alpha amount analysis analytic and announcement anonymous
  answer api apikey app appointment approval area array article artifact artist assessment asset assignee assistant
  async at attempt attendee attribute audience audio audit auth author authority auto autoscale avatar back backend
  background backup badge balance bandwidth bank bar barcode base basic basket beneficiary benefit beta bid billing
  binary blob blog blueprint board body bookmark bot bounce box branch brand broadcast broker browser bucket budget
  build bundle business cache calendar call callback campaign capacity caption card carrier cart case cash catalog
  category center cert certificate chain challenge changelog channel chargeback chart chat child children chunk city
  class client cloud cluster code collaborator color column command comment commerce common company completion compliance
  component conference config conflict connector consent console consumer contact container content context contract
  contributor control controller conversion cookie core cost counter country coupon course coverage credential
  crypto css csv currency cursor custom customer cycle daily dashboard data database dataset date day db deal
  delivery delta department dependency detail device diagnostic diff digest digital dimension direct directory
  discount discovery disk dispute dns doc domain domestic draft drive driver due dynamic edge edition effective
  element eligible email emergency emoji employee end endpoint engine enterprise entity entry enum env ephemeral
  episode error event evidence exist expense experiment expiry extension external facet factor failover failure
  family favorite favourite fax feature fee feed feedback field file filter final financial finding fine firewall
  first flag fleet flight flow folder follower font for forecast form format frame fraud frequency friend from full
  fund game gateway general genre geo geocode gift git global goal grant graph graphql group guest guild handle hash
  head header health heartbeat help hidden historical holder holiday home hook host hour html http hub iam icon id
  identifier identity image in inbound inbox incident incoming indices individual input insight instance instant
  insurance intent interface internal interval inventory invoice ip is item job journal json jwt key keyword
  knowledge kv label language last layer layout lead leaderboard lease ledger legacy legal level library license
  lifecycle like limit line listener live loan local locale log logo loyalty machine mail mailbox maintenance manage
  manager mandate manifest manual map mapping mark markdown market marketplace match matrix media meeting member
  membership mention menu merchant message meta metadata meter method metric mfa milestone minute mobile mode model
  module money monitor month monthly movie multi multiple name namespace native network news node note notice number
  oauth object of off offer offline oidc on onboard online only openid operator option or order org origin original
  other otp out outbound outgoing output overview owner pack package page pair param parameter parent part
  participant partner party pass password path patient pattern payee payload payment payroll pdf peer people per
  performance period person personal phone photo phrase pickup picture pipeline plan platform play player playlist
  plugin png pod point policy pool port portal portfolio post preference prefix premium presence price primary
  principal priority privacy private privilege product profile program progress project promo prompt proof property
  proposal protocol provider proxy public publisher qr quality quantity question queue quota quote random range rate
  raw reader readme ready realtime reason receipt recipe recipient record recovery rect recurring redirect ref
  reference referral region registry relationship relay reminder remote rental replica repo report repository
  required resource response rest result retention revenue reversal review reviewer revision reward risk role room
  root route router row rpc rule runner runtime sale saml sample sandbox scheduler schema scim scope score screen
  screenshot script sdk season seat secondary secret section secure security segment seller sender sensor sent
  sequence series server service session setting setup severity sheet shipping shop shopper short signal signature
  sim simple single sip site size skill sku slot sms snapshot snippet social software song source space spam spec
  speech sql ssh ssl sso stack staff stage standard stat state static station statistic step stock storage store
  story strategy stream string structure student style sub subject subnet subscriber suite supplier supply support
  survey swagger symbol system tab table tag target task tax team telemetry template tenant term terminal text theme
  third thread threshold thumbnail ticket tier time timeline timeout timezone title to today tool top topic topup
  total trace trade traffic train transcript transcription treasury tree trend trial trip trust tune two type ui
  unit up uri url usage use user username uuid valid validator value variable variant vat vault vector vehicle
  vendor venue verified version video view virtual visit vm voice volume voucher vpn wallet warehouse watcher web
  webhook week weekly welcome widget window wire with word work worker workflow workspace xml yaml year zip zone`,
);

/** Forms of those words that are also common names of people. */
export const ALSO_NAMES = setOf(
  `banks branch brand brands case cases day fee field fielding fields grant holder hook job key keyes mark marks
  merchant meta page pages parent peer post price read sales sellers short sims song stack story weeks`,
);

/** What follows these names a person, or something of theirs. */
export const NAMING_PARENT =
  /^(user|customer|account|member|profile|contact|org|organi[sz]ation|tenant|repo|patient|person|people|employee|staff|student|author|client|owner|guest|doctor|driver|candidate|subscriber|recipient|collaborator|team|(by[-_]?)?(user)?name)s?$/i;

/** What follows these may be a secret, however much it looks like a word. */
export const SECRET_PARENT =
  /^((web)?hooks?|webhookb2|tokens?|(api[-_]?)?keys?|secrets?|triggers?|invit(e|ation)s?|reset([-_]password)?|password([-_]reset)?|sessions?|share|magic([-_]link)?|unsubscribe)$/i;

/** These have no members: they only say where an API starts. */
export const API_ROOT = /^(apis?|rest|t?rpc|twirp|graphql|internal|public|private|beta|\.well-known)$/i;
