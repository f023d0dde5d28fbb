import type { Command } from 'commander';
import { Argument } from 'commander';
import type { Shell } from '../completion-scripts.ts';
import { completionScript, SHELLS } from '../completion-scripts.ts';
import { buildProgram } from '../program.ts';

const EXAMPLES = `
Add one of these to your shell's start-up file:
  source <(shadowshift completion bash)
  source <(shadowshift completion zsh)      # after compinit
  shadowshift completion fish | source`;

export function define(command: Command): void {
  command
    .addArgument(new Argument('<shell>', 'the shell to write for').choices(SHELLS))
    .addHelpText('after', EXAMPLES)
    .action(async (shell: Shell) => {
      process.stdout.write(completionScript(shell, await buildProgram(() => true)));
    });
}
