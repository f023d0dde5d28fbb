import { createInterface } from 'node:readline';
import { UserError } from '../data/errors.ts';
import { printable } from '../data/text.ts';

/** Returns only if the user agrees, now or beforehand with --yes. */
export async function confirm(question: string, yes: boolean | undefined): Promise<void> {
  if (yes) return;
  if (!process.stdin.isTTY) {
    throw new UserError(`there is no terminal on which to ask "${question}"; add --yes to go ahead`);
  }
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await new Promise<string | undefined>((resolve) => {
    // Ctrl-C and Ctrl-D close the prompt without an answer.
    terminal.once('close', () => resolve(undefined));
    terminal.question(`${printable(question)} [y/N] `, resolve);
  });
  terminal.close();
  if (answer === undefined) process.stderr.write('\n');
  if (!/^y(es)?$/i.test(answer?.trim() ?? '')) throw new UserError('cancelled; nothing was changed');
}
