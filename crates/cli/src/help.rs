//! `--help` with its commands grouped by use, shell completions, and the man page.

use std::fmt::Write;

use clap::CommandFactory;
use clap_complete::Shell;

use crate::args::Cli;
use crate::output::{Exit, Output};

/// clap has one heading for all commands, so the list is made here.
const GROUPS: [(&str, &str); 9] = [
    ("Gate", "init gate mark baseline ingest pause reload doctor"),
    (
        "Drive an agent",
        "run approvals approve reject revise supply-input resume status wait cancel",
    ),
    ("Drive several", "lane plan conduct"),
    ("Watch and steer", "serve tui"),
    ("Turns' work", "undo blame stats"),
    ("Team", "summary share"),
    ("Providers", "provider inspect fix"),
    ("Audit", "show explain log view diff replay export witness"),
    ("Upkeep", "verify rebuild gc schema completions man hook"),
];

pub fn command() -> clap::Command {
    let cli = Cli::command();
    let header = cli.get_styles().get_header();
    let literal = cli.get_styles().get_literal();
    let mut template = "{about-with-newline}\n{usage-heading} {usage}\n".to_owned();
    for (heading, names) in GROUPS {
        let _ = writeln!(template, "\n{header}{heading}:{header:#}");
        for command in names
            .split(' ')
            .filter_map(|name| cli.find_subcommand(name))
        {
            let _ = writeln!(
                template,
                "  {literal}{:14}{literal:#}{}",
                command.get_name(),
                command.get_about().unwrap_or_default()
            );
        }
    }
    let template = format!("{template}\n{header}Options:{header:#}\n{{options}}{{after-help}}");
    cli.help_template(template)
}

pub fn completions(shell: Shell, out: &mut Output) -> Exit {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "lanelog", &mut script);
    out.verbatim(&script);
    Exit::Passed
}

/// One page, with a section for each command.
pub fn man(out: &mut Output) -> Exit {
    fn sections(command: &clap::Command, page: &mut Vec<u8>) -> std::io::Result<()> {
        for command in command.get_subcommands() {
            let man = clap_mangen::Man::new(command.clone());
            let mut section = Vec::new();
            man.render_description_section(&mut section)?;
            let usage = command.clone().render_usage().to_string();
            section.extend(
                format!(
                    ".PP\n.B \"{}\"\n",
                    usage.trim_start_matches("Usage: ").replace('-', "\\-")
                )
                .bytes(),
            );
            man.render_options_section(&mut section)?;
            page.extend(
                format!(".SS \"{}\"\n", command.get_bin_name().unwrap_or_default()).bytes(),
            );
            let lines = section.split_inclusive(|byte| *byte == b'\n');
            page.extend(lines.flat_map(|line| {
                if line.starts_with(b".SH") {
                    b".PP\n"
                } else {
                    line
                }
            }));
            sections(command, page)?;
        }
        Ok(())
    }
    let whole = clap_mangen::Man::new(Cli::command());
    let mut page = Vec::new();
    // The options that hold everywhere are listed once, above.
    let mut bare = Cli::command()
        .mut_args(|option| option.hide(true))
        .disable_help_subcommand(true)
        .disable_help_flag(true);
    bare.build();
    let mut render = || {
        whole.render_title(&mut page)?;
        whole.render_name_section(&mut page)?;
        page.extend(b".SH SYNOPSIS\n.B lanelog\n[OPTIONS] [COMMAND]\n");
        whole.render_options_section(&mut page)?;
        page.extend(b".SH COMMANDS\n");
        sections(&bare, &mut page)?;
        let mut examples = Vec::new();
        whole.render_extra_section(&mut examples)?;
        page.extend(b".SH EXAMPLES\n.nf\n");
        page.extend(
            examples
                .split_inclusive(|byte| *byte == b'\n')
                .skip_while(|line| !line.starts_with(b"  "))
                .flatten(),
        );
        std::io::Result::Ok(())
    };
    render().expect("writing to memory succeeds");
    out.verbatim(&page);
    Exit::Passed
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    fn undescribed(command: &clap::Command) -> Vec<String> {
        let arguments = command.get_arguments();
        let bare = arguments.filter(|argument| argument.get_help().is_none());
        let names = bare.map(|argument| format!("{command} {}", argument.get_id()));
        let below = command.get_subcommands().flat_map(undescribed);
        names.chain(below).collect()
    }

    #[test]
    fn every_argument_is_described() {
        assert_eq!(undescribed(&crate::args::Cli::command()), [""; 0]);
    }
}
