// Renders docs/commands.md from the commands' own definitions.
import { buildProgram } from '../dist/cli/program.js';
import { withConnection } from '../dist/cli/connection.js';

const cell = (text) => text.replaceAll('|', '\\|').replaceAll('<', '&lt;').replaceAll('\n', ' ');
const table = (heading, rows) =>
  rows.length === 0
    ? []
    : [[`| ${heading} | Meaning |`, '|---|---|', ...rows.map((row) => `| ${row.join(' | ')} |`)].join('\n')];

function optionRows(help, options) {
  return options.map((option) => [
    `\`${option.flags.replaceAll('|', '\\|')}\``,
    cell(help.optionDescription(option)) + (option.mandatory ? ' (required)' : ''),
  ]);
}

/** What a command prints after its options, such as examples. */
function closingText(command) {
  let text = '';
  command.emit('afterHelp', { command, error: false, write: (more) => (text += more) });
  return text.trim() === '' ? [] : [`\`\`\`text\n${text.trim()}\n\`\`\``];
}

function section(command, connectionFlags) {
  const help = command.createHelp();
  const options = command.options.filter(({ hidden }) => !hidden);
  const own = options.filter(({ flags }) => !connectionFlags.includes(flags));
  const description = command.description().replace(/^./, (first) => first.toUpperCase());
  const argumentRows = help
    .visibleArguments(command)
    .map((argument) => [`\`${argument.name()}\``, cell(help.argumentDescription(argument))]);
  return [
    `### ${command.name()}`,
    `\`\`\`text\n${help.commandUsage(command)}\n\`\`\``,
    cell(description.replace(/\.?$/, '.')) +
      (own.length < options.length ? ' It takes the [connection options](#connection-options).' : ''),
    ...table('Argument', argumentRows),
    ...table('Option', optionRows(help, own)),
    ...closingText(command),
  ];
}

export async function commandReference() {
  const program = await buildProgram(() => true);
  const connection = withConnection(program.createCommand()).options;
  const flags = connection.map((option) => option.flags);
  const groups = [...new Set(program.commands.map((command) => command.helpGroup()))];
  const blocks = [
    '# Commands',
    'Each also runs as `kubectl shadowshift COMMAND`, and prints the same with `--help`.',
    ...groups.flatMap((group) => [
      `## ${group.replace(/:$/, '')}`,
      ...program.commands
        .filter((each) => each.helpGroup() === group)
        .flatMap((each) => section(each, flags)),
    ]),
    '## Connection options',
    ...table('Option', optionRows(program.createHelp(), connection)),
  ];
  return `${blocks.join('\n\n')}\n`;
}
