import { UserError } from '../data/errors.ts';
import { KubeClient } from './client.ts';
import type { Access } from './kubeconfig.ts';
import { loadAccess, untrustedAccess } from './kubeconfig.ts';
import type { TransportOptions } from './transport.ts';
import { Transport } from './transport.ts';

export type ConnectOptions = TransportOptions & {
  kubeconfig?: string;
  context?: string;
  as?: string;
  asGroup?: string[];
};

/** With --as and --as-group applied. */
export function impersonating(access: Access, options: ConnectOptions): Access {
  const user = {
    ...access.user,
    impersonateUser: options.as || access.user.impersonateUser,
    impersonateGroups: options.asGroup?.length ? options.asGroup : access.user.impersonateGroups,
  };
  if (user.impersonateGroups?.length && !user.impersonateUser) {
    throw new UserError('--as-group needs a user: add --as');
  }
  return { ...access, user };
}

export function clientFor(access: Access, options: ConnectOptions = {}): KubeClient {
  return new KubeClient(new Transport(impersonating(access, options), options));
}

/** Finds the cluster as kubectl would. Nothing is sent before the first request. */
export async function connect(options: ConnectOptions = {}): Promise<KubeClient> {
  return clientFor(loadAccess(options), options);
}

/**
 * Connects with a kubeconfig from a Secret, which `source` names in errors. Exec plugins, auth providers and
 * file references are refused: they would let the Secret's author act as the controller.
 */
export async function connectFromText(
  kubeconfig: string,
  options: Omit<ConnectOptions, 'kubeconfig'> & { source?: string } = {},
): Promise<KubeClient> {
  return clientFor(untrustedAccess(kubeconfig, options.source ?? 'the kubeconfig', options.context), options);
}
