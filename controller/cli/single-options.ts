import type { Command, Option } from 'commander';

/** An option that may be repeated has a parser which adds each value to a list or a map of the earlier ones. */
function collects(command: Command, option: Option): boolean {
  const isCollection = typeof command.getOptionValue(option.attributeName()) === 'object';
  return option.variadic || (isCollection && option.parseArg?.length === 2);
}

/** Commander keeps the last value of a repeated option, and says nothing of the others. */
export function refuseRepeatedOptions(command: Command): void {
  for (const option of command.options.filter(({ required, optional }) => required || optional)) {
    const values = new Set<unknown>();
    command.on(`option:${option.name()}`, (value: unknown) => {
      if (values.add(value).size === 1 || collects(command, option)) return;
      command.error(`error: option '${option.flags}' takes one value, and was given several`);
    });
  }
  for (const subcommand of command.commands) refuseRepeatedOptions(subcommand);
}
