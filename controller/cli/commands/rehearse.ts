import { fileURLToPath } from 'node:url';
import type { Command } from 'commander';
import { UserError } from '../../data/errors.ts';
import { passed } from '../../rehearse/report.ts';
import type { ConnectionFlags } from '../connection.ts';
import { usingCluster, withConnection } from '../connection.ts';
import { collect, readCrds, readMigration } from '../files.ts';
import type { OutputFlags } from '../output.ts';
import { printData, say, withOutput } from '../output.ts';
import { Progress } from '../progress.ts';
import { rehearsalText } from '../rehearsal-text.ts';

type Flags = ConnectionFlags &
  OutputFlags & {
    filename: string;
    crds?: string[];
    returnCrds?: string[];
    deleteCrds?: boolean;
    secretMetadata?: boolean;
  };

async function run(flags: Flags): Promise<void> {
  if (flags.deleteCrds && !flags.returnCrds) throw new UserError('--delete-crds needs --return-crds');
  const migration = await readMigration(flags.filename);
  const crds = flags.crds ? await readCrds(flags.crds) : [];
  const returnCrds = flags.returnCrds ? await readCrds(flags.returnCrds) : [];
  const { rehearse } = await import('../../rehearse/rehearse.ts');
  const progress = new Progress();
  const report = await usingCluster(flags, (cluster) =>
    rehearse(cluster, {
      migration,
      crds,
      returnCrds,
      deleteCrds: flags.deleteCrds ?? false,
      secretMetadata: flags.secretMetadata ?? false,
      cliPath: fileURLToPath(new URL('../main.js', import.meta.url)),
      onProgress: (step, done, total) => progress.update(done, total, step),
    }),
  ).finally(() => progress.finish());
  if (flags.output) printData(flags.output, { passed: passed(report), ...report });
  else say(rehearsalText(report));
  if (!passed(report)) process.exitCode = 1;
}

export function define(command: Command): void {
  command
    .description(
      "Copy your cluster's objects into a throwaway local control plane, and there cut every app over, roll it back and complete it. Writes nothing to your cluster. Exits 1 unless all goes cleanly.",
    )
    .requiredOption('-f, --filename <file>', 'the Migration')
    .option(
      '--crds <file>',
      "CRDs of the Migration's targets, in place of the cluster's; can be repeated",
      collect,
    )
    .option(
      '--return-crds <file>',
      'the new CRDs in their original group: also rehearse the return; can be repeated',
      collect,
    )
    .option('--delete-crds', 'rehearse the return as with its --delete-crds, on the local copy')
    .option(
      '--secret-metadata',
      'include Secrets that your objects own; their annotations, which are read too, can quote their data',
    );
  withOutput(withConnection(command)).action(run);
}
