import { truncate } from '../data/text.ts';
import { plain } from './output.ts';

const BAR_WIDTH = 24;
const PLAIN_INTERVAL_MS = 2000;
const CLEAR_LINE = '\r\u001b[2K';

/** `██████░░░░░░ 5/10`. It is full only when everything is done. */
export function progressBar(done: number, total: number): string {
  const filled = total > 0 ? Math.floor(Math.min(Math.max(done / total, 0), 1) * BAR_WIDTH) : 0;
  return `${'█'.repeat(filled)}${'░'.repeat(BAR_WIDTH - filled)} ${done}/${total}`;
}

type Screen = { isTTY?: boolean; columns?: number; write(text: string): unknown };

/** One line that is redrawn on a terminal. A log gets a plain line every two seconds at most, and the last. */
export class Progress {
  #latest = '';
  #shown = '';
  #shownAt = -Infinity;
  #timer: NodeJS.Timeout | undefined;
  readonly #screen: Screen;

  constructor(screen: Screen = process.stderr) {
    this.#screen = screen;
  }

  update(done: number, total: number, note = ''): void {
    const count = this.#screen.isTTY ? progressBar(done, total) : `${done}/${total}`;
    this.#latest = `${count} ${plain(note).replaceAll('\n', ' ')}`.trimEnd();
    const wait = this.#screen.isTTY ? 0 : this.#shownAt + PLAIN_INTERVAL_MS - Date.now();
    if (wait <= 0) this.#show();
    else this.#timer ??= setTimeout(() => this.#show(), wait).unref();
  }

  finish(): void {
    this.#show();
    if (this.#screen.isTTY && this.#shown !== '') this.#screen.write('\n');
    this.#latest = this.#shown = '';
  }

  #show(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    if (this.#latest === this.#shown) return;
    this.#shown = this.#latest;
    this.#shownAt = Date.now();
    const { isTTY, columns } = this.#screen;
    this.#screen.write(isTTY ? CLEAR_LINE + truncate(this.#shown, (columns || 80) - 1) : `${this.#shown}\n`);
  }
}
