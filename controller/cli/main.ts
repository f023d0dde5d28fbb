#!/usr/bin/env node
import { messageOf } from '../data/errors.ts';
import { printable } from '../data/text.ts';
import { normalizeArguments } from './arguments.ts';
import { buildProgram } from './program.ts';

// A reader such as `head` may close the pipe early; that is no error of ours.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
  process.exit();
});

try {
  const args = normalizeArguments(process.argv.slice(2));
  const [first, second] = args;
  const program = await buildProgram((name) => name === (first === 'help' ? second : first));
  await program.parseAsync(args, { from: 'user' });
} catch (error) {
  process.stderr.write(`error: ${printable(messageOf(error))}\n`);
  if (process.env['SHADOWSHIFT_DEBUG']) console.error(error);
  process.exitCode = 1;
}
