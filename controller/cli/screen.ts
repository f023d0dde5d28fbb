import { render } from './output.ts';

const ESCAPE = '\u001b[';
let drawn: string | undefined;

/** Replaces the last drawing on the terminal. Lines that do not fit are cut, so that it never scrolls or wraps. */
export function redraw(text: string): void {
  const room = Math.max(2, (process.stdout.rows || 40) - 1);
  const lines = render(text).split('\n');
  const shown = lines.length > room ? [...lines.slice(0, room - 1), `${ESCAPE}0m…`] : lines;
  const frame = shown.map((line) => `${ESCAPE}2K${line}\n`).join('');
  if (frame === drawn) return;
  const home = drawn === undefined ? `${ESCAPE}2J${ESCAPE}H` : `${ESCAPE}H`;
  const [wrapOff, wrapOn, clearBelow] = [`${ESCAPE}?7l`, `${ESCAPE}?7h`, `${ESCAPE}J`];
  process.stdout.write(home + wrapOff + frame + wrapOn + clearBelow);
  drawn = frame;
}
