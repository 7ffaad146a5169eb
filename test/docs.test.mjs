// A link in the manual, or a page named in a message, must lead somewhere.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from './support/processes.mjs';

const filesIn = (folder, pattern) =>
  readdirSync(join(ROOT, folder), { recursive: true })
    .filter((name) => pattern.test(name))
    .map((name) => join(folder, name));
const read = (file) => readFileSync(join(ROOT, file), 'utf8');
const proseOf = (page) => read(page).replace(/^```.*?^```/gms, '');
const MANUAL = filesIn('docs', /\.md$/);

/** As GitHub makes them. */
const anchorsOf = (page) =>
  [...proseOf(page).matchAll(/^#+ (.+)$/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

function linksIn(page) {
  return [...proseOf(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)/g)].map(([, path, anchor]) => ({
    file: path ? relative(ROOT, join(ROOT, dirname(page), path)) : page,
    anchor,
  }));
}

const isBroken = ({ file, anchor }) => !existsSync(join(ROOT, file)) || (anchor && !anchorsOf(file).includes(anchor));

test.each(['README.md', 'clients/python/README.md', ...MANUAL])('the links in %s lead somewhere', (page) => {
  expect(linksIn(page).filter(isBroken)).toEqual([]);
});

test('the README links to every page', () => {
  expect(linksIn('README.md').map(({ file }) => file)).toEqual(expect.arrayContaining(MANUAL));
});

test('the pages that code and configuration name exist', () => {
  const sources = ['src', 'bench', 'scripts', 'collector-config', 'examples', 'clients/python/src'].flatMap((folder) =>
    filesIn(folder, /^(?!.*node_modules).*\.(ts|mjs|py|go|yaml)$/),
  );
  const named = sources.flatMap((source) =>
    [...read(source).matchAll(/(?<![\w/])(docs\/[\w/-]+\.md)(?:#([\w-]+))?/g)].map(([, file, anchor]) => ({
      source,
      file,
      anchor,
    })),
  );
  expect(named).not.toEqual([]);
  expect(named.filter(isBroken)).toEqual([]);
});
