import type { z } from 'zod';

/** The processor's schemas take zod as an argument, since it costs more to load than all of the processor. */
export type Zod = typeof z;

function fieldName(path: readonly PropertyKey[]): string {
  return path
    .map((part, index) => (typeof part === 'number' ? `[${part}]` : `${index ? '.' : ''}${String(part)}`))
    .join('');
}

function describeIssue(issue: z.core.$ZodIssue, parent: readonly PropertyKey[]): string[] {
  const path = [...parent, ...issue.path];
  if (issue.code === 'unrecognized_keys') {
    return issue.keys.map((key) => `${fieldName([...path, key])}: no such option`);
  }
  if (issue.code === 'invalid_union') {
    // The branch that got past the value's type is the one that the user meant.
    const meant = issue.errors.find((branch) => branch.some((inner) => inner.path.length || 'keys' in inner));
    const branch = meant ?? issue.errors[0];
    if (branch) return branch.flatMap((inner) => describeIssue(inner, path));
  }
  return [`${fieldName(path) || 'the whole value'}: ${issue.message.replace(/^Invalid (input|option): /, '')}`];
}

/** One line for each wrong field, led by the field's full name. */
export function describeProblems(error: z.ZodError): string[] {
  return error.issues.flatMap((issue) => describeIssue(issue, []));
}
