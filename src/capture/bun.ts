export const IS_BUN = 'bun' in process.versions;
