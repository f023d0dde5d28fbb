import type { Command } from 'commander';
import { API_VERSION } from '../../api/object.ts';
import type { OutputFlags } from '../output.ts';
import { printData, say, withOutput } from '../output.ts';
import { VERSION } from '../version-number.ts';

export function define(command: Command): void {
  withOutput(command).action(({ output }: OutputFlags) => {
    const platform = `${process.platform}/${process.arch}`;
    if (output) printData(output, { version: VERSION, api: API_VERSION, node: process.version, platform });
    else say(`shadowshift ${VERSION} (${API_VERSION}, Node ${process.version}, ${platform})`);
  });
}
