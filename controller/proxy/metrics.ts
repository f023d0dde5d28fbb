import { Counter, Gauge, Registry } from 'prom-client';
import type { Sightings } from './sightings.ts';

export type ProxyMetrics = {
  registry: Registry;
  requests: Counter<'verb' | 'code'>;
  refusals: Counter<'reason'>;
  watches: Gauge;
  leaseRenewed: Gauge;
};

export function createProxyMetrics(sightings: Sightings): ProxyMetrics {
  const registry = new Registry();
  const named = (name: string, help: string): { name: string; help: string; registers: Registry[] } => ({
    name: `shadowshift_proxy_${name}`,
    help,
    registers: [registry],
  });
  new Gauge({
    ...named('hidden_objects', "Objects of the operator's kinds that are hidden from it."),
    collect() {
      this.set(sightings.hiddenCount);
    },
  });
  return {
    registry,
    requests: new Counter({
      ...named('requests_total', 'Requests from the operator that have ended.'),
      labelNames: ['verb', 'code'],
    }),
    refusals: new Counter({
      ...named('refusals_total', 'Requests that the proxy refused.'),
      labelNames: ['reason'],
    }),
    watches: new Gauge(named('watches', 'Open watches.')),
    leaseRenewed: new Gauge(
      named('lease_renewed_timestamp_seconds', 'When the proxy last renewed its own Lease.'),
    ),
  };
}
