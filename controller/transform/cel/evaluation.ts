import { Budget } from './budget.ts';

/** What the library's functions need to know of the expression that is running. */
export type Evaluation = { budget: Budget; variable(name: string): unknown };

/** Evaluation is synchronous, so there is only one at a time. */
export let current: Evaluation = { budget: new Budget(), variable: () => undefined };

export function during<T>(evaluation: Evaluation, evaluate: () => T): T {
  const outer = current;
  current = evaluation;
  try {
    return evaluate();
  } finally {
    current = outer;
  }
}
