import type { RolloutFailure, RolloutPhase, RolloutStatus, WaveStatus } from '../api/rollout-status.ts';
import { estimateSecondsLeft } from '../api/rollout-status.ts';
import type { RolloutView, Tone, WaveView } from './view-types.ts';
import type { ViewOptions } from './wording.ts';
import { formatSeconds } from './wording.ts';

const TONES: Record<RolloutPhase | WaveStatus['state'], Tone> = {
  Progressing: 'moving',
  AwaitingApproval: 'warning',
  Suspended: 'warning',
  Halted: 'bad',
  Succeeded: 'good',
  Pending: 'neutral',
  Moving: 'moving',
  Soaking: 'moving',
  Done: 'good',
};

const GATE_VERDICTS = { Failed: 'failed', NoData: 'had no data', Error: 'could not be evaluated' } as const;

const OUTCOMES: Record<RolloutFailure['outcome'], string> = {
  RollingBack: 'rolling back',
  RolledBack: 'rolled back',
  Irreversible: 'not rolled back, since that would lose edits',
  RollbackBlocked: 'its rollback is blocked',
  Kept: 'since cut over by hand',
};

function failureMessage({ wave, gate, reason, value, outcome }: RolloutFailure, values: boolean): string {
  const cause =
    reason === 'NotCutOver' ? 'the cutover did not finish' : `gate "${gate}" ${GATE_VERDICTS[reason]}`;
  return `${cause} in wave ${wave}${values && value ? ` (${value})` : ''}; ${OUTCOMES[outcome]}`;
}

function waveView(wave: WaveStatus, number: number, rollout: RolloutStatus): WaveView {
  const { name, state, size, passed, moving, failed, soakSeconds, approval } = wave;
  return {
    title: name ? `Wave ${number}: ${name}` : `Wave ${number}`,
    state: { label: state, tone: TONES[state] },
    current: number === rollout.wave && state !== 'Done',
    size,
    passed,
    moving,
    failed,
    followedBy: [soakSeconds > 0 && `soak ${formatSeconds(soakSeconds)}`, approval && 'approval']
      .filter(Boolean)
      .join(', '),
  };
}

function waitingText({ waitingFor, wave }: RolloutStatus, { values, now }: ViewOptions): string | undefined {
  if (!waitingFor) return undefined;
  const { message, detail, until } = waitingFor;
  if (until) return `wave ${wave} soaks for another ${formatSeconds((Date.parse(until) - now) / 1000)}`;
  return values && detail ? `${message}: ${detail}` : message;
}

function roughly(seconds: number): string {
  return formatSeconds(seconds > 120 ? Math.round(seconds / 60) * 60 : seconds);
}

export function rolloutView(rollout: RolloutStatus, options: ViewOptions): RolloutView {
  const { policy, phase, waves, failureCount, skippedCount, unselectedCount } = rollout;
  const secondsLeft = estimateSecondsLeft(rollout, options.now);
  const approvals = waves.some((wave) => wave.approval && wave.state !== 'Done');
  return {
    policy,
    phase: { label: phase, tone: TONES[phase] },
    waves: waves.map((wave, index) => waveView(wave, index + 1, rollout)),
    waitingFor: waitingText(rollout, options),
    halt: rollout.halt?.message,
    secondsLeft,
    timeLeft: secondsLeft ? `about ${roughly(secondsLeft)}${approvals ? ', plus approvals' : ''}` : undefined,
    failures: rollout.failures.map((failure) => ({
      app: failure.app,
      message: failureMessage(failure, options.values),
    })),
    failureCount,
    skipped: rollout.skipped.map(({ app, reason }) => ({ app, reason })),
    skippedCount,
    unselectedCount,
  };
}
