import { connect } from '../kube/config.ts';
import { withControlPlane } from '../sandbox/control-plane.ts';
import { FIRST_LEG } from './first-leg.ts';
import { SECOND_LEG } from './second-leg.ts';
import { type Chapter, type Narrator, Stage } from './stage.ts';

const CHAPTERS: Chapter[] = [...FIRST_LEG, ...SECOND_LEG];

export type DemoOptions = {
  narrator: Narrator;
  /** The script that `shadowshift` runs. */
  cliPath: string;
  /** Runs after the last chapter, while the cluster, the controller and the operators are still up. */
  epilogue(stage: Stage): Promise<void>;
};

export async function playDemo(options: DemoOptions): Promise<void> {
  const { narrator, cliPath } = options;
  narrator.tell(
    'Starting a real etcd and kube-apiserver on this machine. Your own clusters are not touched.',
  );
  await withControlPlane(async (plane) => {
    const client = await connect({ kubeconfig: plane.kubeconfig, qps: 500 });
    const stage = new Stage(plane, client, narrator, cliPath);
    try {
      for (const [index, chapter] of CHAPTERS.entries()) {
        narrator.chapter(`${index + 1}/${CHAPTERS.length}  ${chapter.title}`);
        await chapter.play(stage);
      }
      await options.epilogue(stage);
    } finally {
      await Promise.all(stage.operators.map((operator) => operator.stop()));
      await client.close();
    }
  });
}
