import type { Command } from 'commander';
import { plural, summarize } from '../../data/text.ts';
import type { Release } from '../../migration/release.ts';
import { usingCluster } from '../connection.ts';
import { parseDuration } from '../duration.ts';
import { printData, say } from '../output.ts';
import type { RequestFlags } from '../requests/request.ts';
import { withWaiting } from '../requests/request.ts';

function print(name: string, { settled, cutOver }: Release): void {
  for (const { app, direction, result } of settled) {
    say(
      `${app}: the ${direction.toLowerCase()} in flight was ${result === 'Aborted' ? 'taken back' : 'finished'}`,
    );
  }
  say(`The fence of ${name} is lifted, and the Migration can be deleted without a controller.`);
  say(
    'Standby objects keep their marks, but nothing protects or mirrors them until a controller runs again.',
  );
  if (cutOver.length > 0)
    say(`The new API stays active for ${plural(cutOver.length, 'app')}: ${summarize(cutOver)}`);
}

export function define(command: Command): void {
  withWaiting(command)
    .argument('<migration>', 'the Migration; stop its controller first')
    .action(async (name: string, flags: RequestFlags) => {
      const timeoutMs = parseDuration(flags.timeout);
      const { release } = await import('../../migration/release.ts');
      const outcome = await usingCluster(flags, (client) => release(client, name, timeoutMs));
      if (flags.output) printData(flags.output, { migration: name, ...outcome });
      else print(name, outcome);
    });
}
