import type { KubeObject } from '../../api/object.ts';

const changeKey = ({ metadata }: KubeObject): string => `${metadata.uid} ${metadata.resourceVersion}`;

/** A watch often shows a write before its reply does. Such an echo must not cost the writer a second reconcile. */
export class Echoes {
  /** For each app that is being reconciled, by the version of the object that has changed. */
  readonly #postponed = new Map<string, Map<string, () => void>>();

  async during<T>(app: string, reconcile: () => Promise<T>): Promise<T> {
    const postponed = new Map<string, () => void>();
    this.#postponed.set(app, postponed);
    try {
      return await reconcile();
    } finally {
      this.#postponed.delete(app);
      for (const wake of postponed.values()) wake();
    }
  }

  /** Wakes the app now, or after its reconcile unless that turns out to have written `changed`. */
  wake(app: string, changed: KubeObject, wake: (seenAt: number) => void): void {
    const [postponed, seenAt] = [this.#postponed.get(app), Date.now()];
    if (postponed === undefined) wake(seenAt);
    else postponed.set(changeKey(changed), () => wake(seenAt));
  }

  wrote(app: string, stored: KubeObject): void {
    this.#postponed.get(app)?.delete(changeKey(stored));
  }
}
