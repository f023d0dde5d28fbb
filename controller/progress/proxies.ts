// Whether each operator is there behind its proxy.
import type { Side } from '../api/app-migration.ts';
import { SIDES } from '../api/app-migration.ts';
import type { Migration } from '../api/migration.ts';
import { isRetired } from '../api/migration.ts';
import type { Badge, ControllerView, ProxyView } from './view-types.ts';

const STATES = {
  up: { label: 'Up', tone: 'good' },
  idle: { label: 'Not watching', tone: 'warning' },
  down: { label: 'Down', tone: 'bad' },
  unknown: { label: 'Unknown', tone: 'neutral' },
} satisfies Record<string, Badge>;

/** Whether the controller last saw that side's proxies gone, or their operator watching nothing. */
export function isOperatorAbsent({ status }: Migration, side: Side): boolean {
  return status?.proxies?.find((each) => each.side === side)?.watching.length === 0;
}

export function proxyViews(migration: Migration, controller: ControllerView | undefined): ProxyView[] {
  if (isRetired(migration)) return [];
  const operators = { Source: migration.spec.operators.source, Target: migration.spec.operators.target };
  return SIDES.flatMap((side): ProxyView[] => {
    const reported = migration.status?.proxies?.find((each) => each.side === side);
    if (!reported && operators[side].standby !== 'Proxy') return [];
    // It is the controller that reads the proxies' Leases.
    if (!reported || controller?.state === 'Absent') return [{ side, state: STATES.unknown, watching: [] }];
    const { live, watching, refusedWrites } = reported;
    const state = STATES[live === 0 ? 'down' : watching.length === 0 ? 'idle' : 'up'];
    return [{ side, state, pods: live, watching, refusedWrites }];
  });
}
