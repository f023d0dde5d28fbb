import { UserError } from '../data/errors.ts';

/** Why a Migration cannot run. The message names the field and the remedy. */
export class Stall extends UserError {
  readonly reason: string;

  constructor(reason: string, message: string) {
    super(message);
    this.reason = reason;
  }
}
