import type { Finding } from '../../api/finding.ts';
import type { Action } from '../model/actions.ts';
import type { Outcome, Outcomes } from '../model/outcomes.ts';
import { findingsOf } from '../model/outcomes.ts';

/** Collects the actions that a decision wants next, and what it found wrong. */
export class Batch {
  readonly actions: Action[] = [];
  readonly findings: Finding[] = [];
  readonly #outcomes: Outcomes;

  constructor({ outcomes }: { outcomes: Outcomes }) {
    this.#outcomes = outcomes;
  }

  get hasActions(): boolean {
    return this.actions.length > 0;
  }

  /** Nothing to do and nothing wrong. */
  get isClean(): boolean {
    return !this.hasActions && this.findings.length === 0;
  }

  /** The action's outcome, for the caller to judge. If there is none yet, the action is queued. */
  ask(action: Action): Outcome | undefined {
    const outcome = this.#outcomes.of(action);
    if (outcome === undefined) this.actions.push(action);
    return outcome;
  }

  /** As `ask`, and a failure's findings become the batch's. Returns whether the action has succeeded. */
  add(action: Action): boolean {
    const outcome = this.ask(action);
    this.findings.push(...findingsOf(outcome));
    return outcome?.type === 'done';
  }

  /** As `add`, for a write whose effect the caller has just seen to be missing. Success is then a finding too. */
  ensure(action: Action, object: string): void {
    if (!this.add(action)) return;
    const message = "the server accepted shadowshift's change to the metadata, and stored something else";
    const fix = 'exempt shadowshift from the mutating webhook';
    this.findings.push({ object, reason: 'FieldChanged', message, fix });
  }
}
