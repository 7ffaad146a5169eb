// Calls a handler as Lambda does, after which nothing more of the process runs.
import { pathToFileURL } from 'node:url';

const { handler } = await import(pathToFileURL(process.argv[2]));
process.stdout.write(JSON.stringify((await handler({})) ?? null), () => process.exit());
