import { type Call, failure } from './proxy.ts';
import type { Rig } from './rig.ts';
import type { Fault, Subject } from './sweep.ts';

/** The write lands, the writer has its turn, and the controller is left waiting for the answer. */
export async function landSilently(call: Call, { app }: Subject): Promise<void> {
  await call.deliver();
  await app.writer.round();
}

export function crash(rig: Rig): Fault {
  return { name: 'SIGKILL after the write', strike: landSilently, meanwhile: () => rig.restart() };
}

export const lostReply: Fault = {
  name: 'the write lands and its reply is lost',
  strike: (call, subject) => landSilently(call, subject).then(call.drop),
};

export function refusal(code: number, reason: string): Fault {
  return {
    name: `the write fails with ${code}`,
    strike: (call, { app }) => app.writer.round().then(() => call.answer(failure(code, reason))),
  };
}

export const overtaken: Fault = {
  name: 'a user writes just before the write',
  strike: (call, { app }) => app.writer.round().then(call.pass),
};

/** Holds the chosen writes back. `release` lets them go on, after `event` has happened to all subjects. */
export function holding(name: string, event: (subjects: Subject[], release: () => Promise<unknown>) => Promise<unknown>): Fault {
  const held: Call[] = [];
  return {
    name,
    strike: async (call) => held.push(call),
    meanwhile: (subjects, resume) =>
      event(subjects, () => {
        resume();
        return Promise.all(held.splice(0).map((call) => call.pass().catch(call.drop)));
      }),
  };
}

/** The controller is told nothing and carries on. The write arrives one whole stage later. */
export function lateArrival(): Fault {
  let [due, lost]: Call[][] = [[], []];
  return {
    name: 'the write times out, and lands a stage later',
    async strike(call, { app }) {
      lost!.push(call);
      await app.writer.round();
      call.drop();
    },
    async afterwards() {
      await Promise.all(due!.map((call) => call.deliver()));
      [due, lost] = [lost, []];
    },
  };
}
