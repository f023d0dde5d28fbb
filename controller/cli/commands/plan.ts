import type { Command } from 'commander';
import { plan } from '../../plan/plan.ts';
import type { ConnectionFlags } from '../connection.ts';
import { usingCluster, withConnection } from '../connection.ts';
import { readMigration } from '../files.ts';
import type { OutputFlags } from '../output.ts';
import { printData, withOutput } from '../output.ts';
import { printPlan } from '../print-plan.ts';
import { Progress } from '../progress.ts';

type Flags = ConnectionFlags & OutputFlags & { filename: string };

async function forecast(apps: string[], flags: Flags): Promise<void> {
  const migration = await readMigration(flags.filename);
  const progress = new Progress();
  const result = await usingCluster(flags, (client) =>
    plan(client, migration, apps, (done, total, note) => progress.update(done, total, note)),
  ).finally(() => progress.finish());
  if (flags.output) printData(flags.output, result);
  else printPlan(result, apps.length > 0);
  if (!result.ready) process.exitCode = 1;
}

export function define(command: Command): void {
  withOutput(withConnection(command))
    .argument('[apps...]', 'only these apps, with every object and finding (default: all)')
    .requiredOption('-f, --filename <file>', 'the Migration')
    .addHelpText(
      'after',
      '\nExits 1 if any app would block.\n\nExample:\n  shadowshift plan -f migration.yaml',
    )
    .action(forecast);
}
