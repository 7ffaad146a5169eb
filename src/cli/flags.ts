import { InvalidArgumentError } from 'commander';

export function parseUpTo(most: number): (text: string) => number {
  return (text) => {
    if (!(Number(text) > 0 && Number(text) <= most))
      throw new InvalidArgumentError(`Expected a number above 0 and at most ${most}.`);
    return Number(text);
  };
}
