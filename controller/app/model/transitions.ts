import type { Side } from '../../api/app-migration.ts';
import type { MarkState } from '../../api/marks.ts';

type State = MarkState | 'unmarked';

/** Every change of state that the controller makes to a mark. */
export const TRANSITIONS: Record<Side, Partial<Record<State, readonly State[]>>> = {
  Source: {
    unmarked: ['draining', 'outgoing'],
    draining: ['outgoing', 'unmarked'],
    outgoing: ['forwarding', 'standby', 'unmarked'],
    forwarding: ['standby', 'deletable', 'deleting'],
    standby: ['unmarked', 'forwarding', 'deletable', 'deleting'],
    deletable: ['standby', 'forwarding', 'deleting'],
    deleting: ['standby', 'forwarding', 'deletable'],
  },
  Target: {
    standby: ['active', 'forwarding', 'deleting'],
    forwarding: ['standby', 'deleting'],
    active: ['draining', 'outgoing', 'unmarked'],
    draining: ['outgoing', 'active'],
    outgoing: ['standby', 'deletable', 'active'],
    deletable: ['active', 'standby', 'forwarding', 'unmarked'],
    deleting: ['standby', 'forwarding'],
  },
};

/** Throws on a change that the table lacks. A state that it does not know, such as a damaged one, may be left. */
export function checkTransition(
  side: Side,
  key: string,
  from: State = 'unmarked',
  to: State = 'unmarked',
): void {
  if (from !== to && TRANSITIONS[side][from]?.includes(to) === false)
    throw new Error(`${key} cannot go from ${from} to ${to}; please report this as a bug`);
}
