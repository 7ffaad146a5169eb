import { visible } from '../../model/wording.js';
import { splitAtCode } from '../phrases.js';

/** Markup that `html` has built, and so need not be escaped again. */
export class Markup {
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }
}

type Content = Markup | string | number | false | undefined | readonly Content[];

function render(content: Content): string {
  if (content instanceof Markup) return content.text;
  if (content === false || content === undefined) return '';
  if (typeof content === 'object') return content.map(render).join('');
  return visible(String(content)).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** A template in which every value is escaped unless it is markup itself. */
export function html(literals: TemplateStringsArray, ...values: Content[]): Markup {
  return new Markup(literals.reduce((text, literal, at) => text + render(values[at - 1]) + literal));
}

/** Text that quotes code in backticks. */
export function prose(text: string): Markup {
  return html`${splitAtCode(text).map((part, at) => (at % 2 ? html`<code>${part}</code>` : part))}`;
}
