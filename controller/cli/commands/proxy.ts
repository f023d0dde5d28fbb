import { once } from 'node:events';
import type { Command } from 'commander';
import { Option } from 'commander';
import { UserError } from '../../data/errors.ts';
import { impersonating } from '../../kube/config.ts';
import { loadAccess } from '../../kube/kubeconfig.ts';
import { isLoopback } from '../../proxy/http.ts';
import { startProxy } from '../../proxy/proxy.ts';
import type { Webhook } from '../../proxy/webhooks.ts';
import { serveMonitoring } from '../../telemetry/endpoints.ts';
import { parseAddress } from '../../telemetry/listen.ts';
import type { ConnectionFlags } from '../connection.ts';
import { withConnection } from '../connection.ts';
import { collect, readMigration } from '../files.ts';
import { createLog } from '../log.ts';

type Flags = ConnectionFlags & {
  filename: string;
  side: 'source' | 'target';
  bindAddress?: string;
  writeKubeconfig?: string;
  writeServiceAccount?: string;
  leaseNamespace?: string;
  webhook?: string[];
  webhookCertFile?: string;
  webhookKeyFile?: string;
  metricsBindAddress?: string;
  healthProbeBindAddress?: string;
};

function webhooksOf({ webhook = [], webhookCertFile: certFile, webhookKeyFile: keyFile }: Flags): Webhook[] {
  if (webhook.length === 0 && certFile === undefined && keyFile === undefined) return [];
  if (webhook.length === 0 || certFile === undefined || keyFile === undefined) {
    throw new UserError('--webhook, --webhook-cert-file and --webhook-key-file go together; give all three');
  }
  return webhook.map((value) => {
    const [, bindAddress, target = ''] = /^([^=]+)=(https?:\/\/[^/]+)\/?$/.exec(value) ?? [];
    const url = URL.parse(target);
    if (bindAddress === undefined || url === null || !isLoopback(url.hostname)) {
      throw new UserError(
        `--webhook: "${value}" is not ADDRESS=URL with a URL on loopback, such as :19443=https://127.0.0.1:9443`,
      );
    }
    parseAddress(bindAddress, '--webhook');
    return { bindAddress, url: url.origin, certFile, keyFile };
  });
}

async function run(flags: Flags): Promise<void> {
  // Before anything slow: as a container's first process, Node would ignore a signal that has no handler.
  const signalled = Promise.race([once(process, 'SIGTERM'), once(process, 'SIGINT')]);
  const log = createLog();
  const proxy = await startProxy({
    webhooks: webhooksOf(flags),
    migration: await readMigration(flags.filename),
    side: flags.side === 'source' ? 'Source' : 'Target',
    access: impersonating(loadAccess(flags), flags),
    bindAddress: flags.bindAddress,
    kubeconfigFile: flags.writeKubeconfig,
    serviceAccountFolder: flags.writeServiceAccount,
    leaseNamespace: flags.leaseNamespace,
    log,
  });
  try {
    const monitoring = {
      metricsAddress: flags.metricsBindAddress,
      probeAddress: flags.healthProbeBindAddress,
    };
    const endpoints = await serveMonitoring({ ...monitoring, ready: () => true }, proxy.registry);
    log.info(
      { url: proxy.url, metricsUrl: endpoints.metricsUrl, probeUrl: endpoints.probeUrl },
      'proxy started',
    );
    await Promise.race([signalled, proxy.failed]).finally(() => endpoints.close());
  } finally {
    await proxy.close();
  }
}

export function define(command: Command): void {
  command
    .requiredOption('-f, --filename <file>', 'the Migration; it need not be in the cluster yet')
    .addOption(
      new Option('--side <side>', 'whose operator this is')
        .choices(['source', 'target'])
        .makeOptionMandatory(),
    )
    .option(
      '--bind-address <address>',
      "where to listen, on loopback (default: the last run's port, or a free one)",
    )
    .option(
      '--write-kubeconfig <file>',
      'write a kubeconfig for the operator; it is ready when the file appears',
    )
    .option(
      '--write-service-account <folder>',
      'write ca.crt, token and namespace, for in-cluster configuration',
    )
    .option('--lease-namespace <name>', "holds the proxy's own Lease (default: the context's or the Pod's)")
    .option(
      '--webhook <address=url>',
      "take webhook calls at the address, for the operator's server at the URL; can be repeated",
      collect,
    )
    .option('--webhook-cert-file <file>', "the operator's serving certificate; read again when it changes")
    .option('--webhook-key-file <file>', 'its private key')
    .option('--metrics-bind-address <address>', 'serve /metrics')
    .option('--health-probe-bind-address <address>', 'serve /healthz and /readyz');
  withConnection(command).action(run);
}
