import type { Logger } from 'pino';
import { UserError } from '../data/errors.ts';
import type { KubeClient } from '../kube/client.ts';
import type { ElectionOptions } from './leader.ts';
import { Election } from './leader.ts';

export type Work = {
  failed: Promise<Error>;
  /** Drains the work, and only then gives up the Lease. */
  stop(): Promise<void>;
  /** Stops renewing without giving up the Lease, as a crash would. */
  abandon(): Promise<void>;
};

export type LeadershipOptions = Pick<ElectionOptions, 'lease' | 'leaseSeconds'> & {
  leaseClient: KubeClient;
  log: Logger;
  /** Starts the work, and returns how to drain it. */
  start(): () => Promise<void>;
  /** Makes every further write of the work fail. */
  cutOff(): Promise<void>;
};

/** Runs work for as long as this replica holds the Lease. */
export function whileLeading(options: LeadershipOptions): Work {
  const { leaseClient, lease, leaseSeconds, log } = options;
  const campaign = new AbortController();
  let drain: (() => Promise<void>) | undefined;
  let report: (error: Error) => void;
  const failed = new Promise<Error>((resolve) => (report = resolve));
  const fail = (error: Error): void => {
    void options.cutOff();
    report(error);
  };
  const election = new Election(leaseClient, {
    lease,
    leaseSeconds,
    onLost: (reason) => fail(new UserError(reason)),
    onWaiting: (reason) => log.info({ reason }, 'standing by'),
  });
  const elected = election
    .acquire(campaign.signal)
    .then((leads) => {
      if (!leads || campaign.signal.aborted) return;
      log.info({ lease: lease.name, identity: election.identity }, 'leading');
      drain = options.start();
    })
    .catch(fail);
  return {
    failed,
    async stop() {
      campaign.abort();
      await elected;
      await drain?.();
      await election.release();
      await leaseClient.close();
    },
    abandon: () => leaseClient.close(),
  };
}
