import type { Command } from 'commander';
import { ALL_KINDS } from '../../api/kinds.ts';
import { DEFAULT_NAMESPACE, qualifiedName } from '../../api/object.ts';
import { install } from '../../kube/install.ts';
import type { ConnectionFlags } from '../connection.ts';
import { usingCluster, withConnection } from '../connection.ts';
import { say } from '../output.ts';

export function define(command: Command): void {
  withConnection(command)
    .option('-n, --namespace <name>', "the controller's namespace", DEFAULT_NAMESPACE)
    .action(async (flags: ConnectionFlags & { namespace: string }) => {
      await usingCluster(flags, (client) => install(client, flags.namespace));
      say(`namespace ${flags.namespace} is ready`);
      for (const kind of ALL_KINDS) say(`${qualifiedName(kind)} is served`);
    });
}
