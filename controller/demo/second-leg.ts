import { APP_MIGRATIONS } from '../api/app-migration.ts';
import type { Crd } from '../api/custom-resource-definition.ts';
import { GROUP, qualifiedName } from '../api/object.ts';
import { returnNameOf } from '../api/retirement.ts';
import { equal, stringifyJson } from '../data/json.ts';
import { findResource } from '../kube/discovery.ts';
import { ADMISSION_POLICIES, CRDS } from '../kube/resources.ts';
import { checkChildrenUntouched, NEW_CRD_FILE } from './first-leg.ts';
import { startNewOperator } from './operator.ts';
import { MIGRATION, NEW_WIDGETS, OLD_WIDGETS, SHADOW_WIDGETS } from './script.ts';
import type { Chapter, Stage } from './stage.ts';

const RETURN = returnNameOf(MIGRATION);

async function comeHome(stage: Stage): Promise<void> {
  const { client, narrator, operators } = stage;
  narrator.tell('The shadow group was a stop on the way. We stop the old operator, and put v2 where v1 was.');
  await operators[0]?.stop();
  await stage.run(`return ${MIGRATION} -f ${NEW_CRD_FILE} --suspend --yes`);
  await stage.check('v1 is no longer served, and the CRD stores only v2', async () => {
    const crd = await client.get<Crd>(CRDS, { name: qualifiedName(NEW_WIDGETS) });
    return equal(crd?.status?.storedVersions, ['v2']) && !(await findResource(client, OLD_WIDGETS));
  });
  await stage.check('every app is copied home and verified', () =>
    stage.inPhase('Verified', undefined, RETURN),
  );

  narrator.tell(`We deploy the new operator for ${NEW_WIDGETS.apiVersion}. The same canary moves the apps.`);
  const shadowOperator = operators.at(-1);
  operators.push(startNewOperator(client, NEW_WIDGETS.apiVersion));
  await stage.run(`resume ${RETURN}`);
  await stage.run(`status ${RETURN} --wait`, { quiet: true });
  await stage.check(`every app runs on ${NEW_WIDGETS.apiVersion}`, () => stage.runOn(NEW_WIDGETS));
  await stage.run(`complete ${RETURN} --all --yes`, { quiet: true });
  await shadowOperator?.stop();
  await stage.run(`retire ${RETURN} --yes`);
  await stage.check('no shadow CRD, admission policy, AppMigration or mark is left', async () => {
    const leftovers = [...(await stage.list(ADMISSION_POLICIES)), ...(await stage.list(APP_MIGRATIONS))];
    const isMarked = stringifyJson(await stage.list(NEW_WIDGETS)).includes(GROUP);
    return (
      leftovers.length === 0 &&
      !isMarked &&
      !(await client.get(CRDS, { name: qualifiedName(SHADOW_WIDGETS) }))
    );
  });
  await checkChildrenUntouched(stage);
}

export const SECOND_LEG: Chapter[] = [{ title: 'Come home as v2', play: comeHome }];
