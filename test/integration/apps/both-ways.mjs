// Prints the functions that import and require both give for the entry point in its argument.
import { createRequire } from 'node:module';

const imported = await import(process.argv[2]);
const required = createRequire(import.meta.url)(process.argv[2]);
const isShared = (name) => typeof required[name] === 'function' && imported[name] === required[name];
console.log(JSON.stringify(Object.keys(required).filter(isShared).sort()));
