//! The table of programs: which start others, and which of their words name files.
//!
//! A program needs an entry only where the defaults of [`UNKNOWN`] would mislead a rule. An entry
//! with `texts` must list every short option that takes a value. Long ones may be left out, since an
//! unknown one is read both ways.

use super::usage::{Operands, Starts, Style, UNKNOWN, Usage, Writes};

const FILES: Usage = Usage { operands: Operands::Files, ..UNKNOWN };
const NAMES: Usage = Usage { operands: Operands::Names, ..UNKNOWN };
const TEXT: Usage = Usage { operands: Operands::Text, ..UNKNOWN };
const WRITER: Usage = Usage { writes: Writes::All, ..FILES };
const COPIER: Usage = Usage { writes: Writes::Last, ..FILES };
const RUNNER: Usage = Usage { starts: Starts::Command, ..NAMES };
const WRAPPER: Usage = Usage { is_harmless: true, ..RUNNER };
const AFTER_DASHES: Usage = Usage { starts: Starts::CommandAfterDashes, ..NAMES };
const PERHAPS: Usage = Usage { starts: Starts::Perhaps, ..NAMES };
const INTERPRETER: Usage = Usage { starts: Starts::Perhaps, ..UNKNOWN };

const GREP: Usage = Usage {
    operands: Operands::TextThenFiles("e regexp f file"),
    texts: "e regexp m max-count A B C after-context before-context context d D exclude exclude-dir label",
    files: "f file exclude-from",
    filters: "include",
    ..UNKNOWN
};

const CONTAINER_TEXTS: &str = "e env u user w workdir p publish l label m memory h hostname c a name \
    network platform entrypoint add-host cpus gpus pull restart";
const CONTAINER: Usage = Usage {
    skips: 1,
    texts: CONTAINER_TEXTS,
    files: "v volume mount env-file",
    switches: "rm i t T d interactive tty detach init no-deps",
    ..RUNNER
};

/// Each entry has names with commas between. A subcommand follows its program, after a space.
#[rustfmt::skip]
pub(super) static PROGRAMS: &[(&str, Usage)] = &[
    // Shells
    ("sh, bash, dash, ash, zsh, ksh, mksh", Usage { starts: Starts::Shell, texts: "o O", files: "rcfile init-file", switches: "login norc noprofile posix", ..FILES }),
    ("fish, su, script, sg", Usage { texts: "s g G", scripts: "c command", ..NAMES }),
    ("runuser", Usage { texts: "u user g G s", scripts: "c command", ..AFTER_DASHES }),
    ("pwsh, powershell", Usage { style: Style::SingleDash, scripts: "c Command command", ..FILES }),
    ("trap", Usage { starts: Starts::Scripts, ..TEXT }),
    ("echo, printf, eval, export, declare, typeset, local, readonly, unset, alias, set, shift, which, type, basename, dirname, tr, seq, sleep, kill, pkill, pgrep, killall, man, expr, logger, printenv", TEXT),
    ("read", Usage { texts: "p d n N t u a", ..TEXT }),
    ("true, false, :", Usage { is_harmless: true, ..TEXT }),

    // Wrappers
    ("timeout, gtimeout", Usage { skips: 1, texts: "s signal k kill-after", switches: "foreground preserve-status verbose", ..WRAPPER }),
    ("time", Usage { texts: "f format", outputs: "o output", ..WRAPPER }),
    ("nice", Usage { texts: "n adjustment", ..WRAPPER }),
    ("ionice", Usage { texts: "c class n classdata p", ..WRAPPER }),
    ("stdbuf", Usage { texts: "i o e input output error", ..WRAPPER }),
    ("env", Usage { texts: "u unset a argv0", directories: "C chdir", scripts: "S split-string", switches: "ignore-environment", ..WRAPPER }),
    ("command, builtin, nohup, exec", Usage { texts: "a", ..WRAPPER }),
    ("sudo, doas", Usage { texts: "u user g group h host p prompt r t T U C R", directories: "D chdir", switches: "preserve-env non-interactive login", ..RUNNER }),
    // In a substitution, bash takes `!` and `coproc` for keywords even after a redirection.
    ("!, coproc, busybox, setsid, unshare, nsenter, strace, ltrace, valgrind, chronic, unbuffer, caffeinate, xvfb-run, fakeroot, faketime, eatmydata, firejail, prlimit, setpriv, systemd-run, pkexec, proxychains, torsocks, tini, dumb-init, entr, ccache, sccache, screen, arch, ssh-agent", RUNNER),
    ("chroot, taskset, chrt, gosu, su-exec, setarch", Usage { skips: 1, switches: "c cpu-list", ..RUNNER }),
    ("flock", Usage { skips: 1, texts: "w wait timeout E", scripts: "c command", ..RUNNER }),
    ("xargs", Usage { texts: "I J n max-args P max-procs L s d delimiter E", files: "a arg-file", switches: "null no-run-if-empty verbose", ..RUNNER }),
    ("parallel", Usage { texts: "j jobs n N P I S", files: "a arg-file", ..RUNNER }),
    ("watch", Usage { starts: Starts::Script, texts: "n interval", ..TEXT }),
    ("watchexec", Usage { starts: Starts::Script, texts: "e exts i ignore f filter s d E", files: "w watch", ..TEXT }),
    ("hyperfine", Usage { starts: Starts::Scripts, texts: "w warmup r runs m M n command-name S u", scripts: "p prepare s setup c cleanup", ..TEXT }),
    ("ssh", Usage { starts: Starts::Script, skips: 1, texts: "p l o J L R D W b c e m O Q w B", files: "i F S E", ..TEXT }),
    ("tmux", Usage { texts: "L S", files: "f", ..TEXT }),
    ("tmux new, tmux new-session, tmux new-window, tmux split-window, tmux run-shell", Usage { starts: Starts::Script, texts: "s n t c e x y F l", ..TEXT }),

    // Python
    ("python, pypy, py", Usage { texts: "c W X", commands: "m", ..INTERPRETER }),
    ("uv", Usage { texts: "p python color cache-dir", directories: "directory", files: "project config-file", switches: "q quiet v verbose offline no-cache", ..PERHAPS }),
    ("uv tool, pipx, poetry, pdm, hatch, rye, pipenv, coverage, tox, pixi", Usage { directories: "C directory", switches: "q v quiet verbose no-interaction", ..NAMES }),
    ("uv run, uvx, uv tool run", Usage { texts: "with w from p python extra group package index", files: "env-file with-requirements project", directories: "directory", switches: "frozen locked no-sync isolated no-project all-extras no-dev active", ..RUNNER }),
    ("pipx run, poetry run, pdm run, hatch run, rye run, pipenv run", RUNNER),
    ("coverage run", Usage { commands: "m", ..INTERPRETER }),
    ("tox exec", AFTER_DASHES),
    ("pip", Usage { texts: "i f t c e", files: "r requirement", switches: "quiet verbose isolated", ..NAMES }),
    ("pytest", Usage { texts: "k m n p o W r", files: "c", ..FILES }),

    // Node
    ("node, tsx, ts-node", Usage { texts: "e eval p print C", files: "r require import env-file", ..INTERPRETER }),
    ("npm", Usage { texts: "w workspace registry loglevel tag", directories: "C prefix", settings: "script-shell node-options userconfig", switches: "s silent q quiet workspaces", synonyms: "install=i=add uninstall=remove=rm=un test=t run=run-script global=g force=f", ..NAMES }),
    ("npx, pnpx, bunx, npm exec, npm x, pnpm exec, pnpm dlx, yarn dlx, bun x", Usage { texts: "p package w workspace F filter", scripts: "c call", switches: "yes no no-install bun", ..RUNNER }),
    ("pnpm", Usage { texts: "F filter reporter", directories: "C dir", switches: "r recursive s silent w workspace-root", synonyms: "install=i global=g", ..PERHAPS }),
    ("yarn, bun", Usage { texts: "e eval p F filter", directories: "cwd", switches: "s silent", ..PERHAPS }),
    ("yarn run, bun run, deno run, deno x, yarn workspaces, yarn workspaces foreach, yarn workspaces foreach run, minikube", PERHAPS),
    ("yarn workspace", Usage { skips: 1, ..PERHAPS }),
    ("yarn exec, yarn workspaces foreach exec", Usage { starts: Starts::Script, ..NAMES }),
    ("deno, lerna, turbo, nx", NAMES),
    ("corepack, cross-env, env-cmd, c8, nyc, lerna exec", RUNNER),
    ("cross-env-shell", Usage { starts: Starts::Script, ..TEXT }),
    ("dotenv, dotenvx", Usage { texts: "v c", files: "e f file env-file", ..RUNNER }),
    ("dotenv run, dotenvx run", RUNNER),
    ("concurrently", Usage { starts: Starts::Scripts, texts: "n names c prefix-colors p prefix s m", ..TEXT }),
    ("nodemon", Usage { texts: "e ext i ignore d", files: "w watch", scripts: "x exec", ..UNKNOWN }),

    // Rust, Ruby and Go
    ("cargo", Usage { texts: "p package F features j jobs Z bin test target color", files: "manifest-path", settings: "config", directories: "C", switches: "q quiet v verbose locked offline frozen", synonyms: "test=t build=b run=r check=c", ..NAMES }),
    ("cargo watch", Usage { texts: "x exec w i d", scripts: "s shell", ..AFTER_DASHES }),
    ("rustup, bundle, bundler, gem, rake, rails, foreman, honcho", NAMES),
    ("spring", PERHAPS),
    ("rvm", Usage { skips: 2, ..PERHAPS }),
    ("rustup run", Usage { skips: 1, ..RUNNER }),
    ("bundle exec, bundler exec, gem exec, foreman run, honcho run", RUNNER),
    ("ruby", Usage { texts: "e I r E", directories: "C", commands: "S", writes: Writes::With("i"), ..INTERPRETER }),
    ("go", Usage { style: Style::SingleDash, directories: "C", texts: "run bench tags ldflags", outputs: "o", scripts: "exec toolexec", ..NAMES }),
    ("go run, go tool", Usage { style: Style::SingleDash, ..PERHAPS }),

    // Environment managers
    ("conda, mamba, micromamba, mise, rtx, asdf, pyenv, rbenv, nodenv, goenv, nvm, fnm, volta, direnv, devbox, devenv, flox, nix, doppler, op, infisical, aws-vault, aqua, guix", NAMES),
    ("conda run, mamba run, micromamba run", Usage { texts: "n name p prefix r root-prefix", directories: "cwd", switches: "no-capture-output live-stream", ..RUNNER }),
    ("pixi run, pixi exec", Usage { texts: "e environment s spec c channel", ..RUNNER }),
    ("asdf exec, pyenv exec, rbenv exec, nodenv exec, goenv exec, fnm exec, volta run, devbox run, devenv shell", RUNNER),
    ("nvm exec, direnv exec, chruby-exec", Usage { skips: 1, ..RUNNER }),
    ("mise exec, mise x, rtx exec", Usage { scripts: "c command", ..AFTER_DASHES }),
    ("flox activate, doppler run, op run, infisical run, aws-vault exec, aqua exec, guix shell, npm explore", Usage { scripts: "command", ..AFTER_DASHES }),
    ("nix develop, nix shell", Usage { commands: "c command", ..AFTER_DASHES }),
    ("nix run", PERHAPS),
    ("nix-shell", Usage { scripts: "run command", ..NAMES }),

    // Containers and clouds
    ("docker, podman, nerdctl", Usage { style: Style::OptionsFirst, texts: "H host c context l log-level", files: "config", switches: "debug", ..NAMES }),
    ("docker container", NAMES),
    ("docker compose, docker-compose, podman compose", Usage { style: Style::OptionsFirst, texts: "p project-name profile", files: "f file env-file", synonyms: "v=volumes", ..NAMES }),
    ("docker run, docker exec, docker container run, docker container exec, podman run, podman exec, nerdctl run, nerdctl exec", CONTAINER),
    ("docker compose run, docker compose exec, docker-compose run, docker-compose exec, podman compose run, podman compose exec", CONTAINER),
    ("kubectl, oc", Usage { texts: "n namespace context cluster user as s server v l selector o output c container p patch", files: "f filename k kubeconfig from-file from-env-file cert key", ..TEXT }),
    ("kubectl cp", COPIER),
    ("kubectl exec, kubectl run, kubectl debug, oc exec", AFTER_DASHES),
    ("helm", Usage { synonyms: "uninstall=delete=del=un", texts: "n namespace kube-context set o", files: "f values kubeconfig", ..NAMES }),
    ("terraform, tofu, terragrunt", Usage { style: Style::SingleDash, directories: "chdir", texts: "var target", files: "var-file", ..NAMES }),
    ("gh, glab", Usage { texts: "R repo t title b body m message n notes q jq S search X method H f l label a B s L d description", files: "F body-file notes-file input", ..NAMES }),
    ("aws, gcloud, az, wrangler, fly, flyctl, vercel, heroku, vault, pulumi, systemctl, apt, apt-get, brew, just, task", NAMES),
    ("make, gmake", Usage { texts: "I o W", files: "f file", directories: "C directory", switches: "s silent no-print-directory", ..NAMES }),
    ("java, gcc, g++, cc, clang, ffmpeg, openssl, sqlite3", Usage { style: Style::SingleDash, ..UNKNOWN }),

    // Git
    ("git", Usage { style: Style::OptionsFirst, texts: "c config-env namespace", files: "git-dir work-tree", directories: "C", switches: "P no-pager no-optional-locks literal-pathspecs", ..NAMES }),
    ("git push", Usage { texts: "o push-option repo", scripts: "receive-pack exec", synonyms: "f=force=+ d=delete=: n=dry-run u=set-upstream", ..TEXT }),
    ("git fetch, git pull, git ls-remote", Usage { texts: "j o s X depth", scripts: "upload-pack", ..TEXT }),
    ("git clone", Usage { texts: "b branch o c j depth", scripts: "u upload-pack", ..NAMES }),
    ("git commit", Usage { texts: "m message c C author date fixup squash trailer", files: "F file t", synonyms: "n=no-verify a=all", ..FILES }),
    ("git tag, git merge, git notes, git cherry-pick, git revert", Usage { texts: "m message s X u", files: "F file", synonyms: "d=delete f=force", ..TEXT }),
    ("git branch", Usage { texts: "u", synonyms: "d=delete f=force m=move", ..TEXT }),
    ("git switch", Usage { texts: "c C create", synonyms: "f=force=discard-changes", ..TEXT }),
    ("git checkout", Usage { texts: "b B orphan", writes: Writes::All, synonyms: "f=force", ..NAMES }),
    ("git clean", Usage { texts: "e exclude", synonyms: "f=force n=dry-run", ..WRITER }),
    ("git restore, git rm, git mv", Usage { texts: "s source", synonyms: "f=force S=staged W=worktree", ..WRITER }),
    ("git stash", Usage { texts: "m message", ..NAMES }),
    ("git add, git blame, git archive", Usage { texts: "L", outputs: "o output", synonyms: "f=force A=all", ..FILES }),
    ("git log, git show, git diff", Usage { texts: "n S G L grep author since until format exclude", outputs: "output", ..NAMES }),
    ("git grep", Usage { scripts: "O open-files-in-pager", ..GREP }),
    ("git rebase, git difftool", Usage { texts: "s X onto", scripts: "x exec extcmd", ..TEXT }),
    ("git filter-branch", Usage { scripts: "tree-filter index-filter env-filter msg-filter commit-filter", ..TEXT }),
    ("git config", Usage { files: "f file", ..TEXT }),
    ("git bisect, git submodule, git rev-parse, git check-ignore, git remote", TEXT),
    ("git bisect run", RUNNER),
    ("git submodule foreach", Usage { starts: Starts::Script, switches: "recursive quiet", ..TEXT }),

    // Searching
    ("grep, egrep, fgrep, zgrep", GREP),
    ("rg", Usage {
        operands: Operands::TextThenFiles("e regexp f file files"),
        texts: "e regexp m max-count A B C after-context before-context context t type T type-not r replace j M d max-depth E color sort",
        files: "f file ignore-file", filters: "g glob iglob", scripts: "pre hostname-bin", ..UNKNOWN
    }),
    ("ag, ack", Usage { texts: "A B C m G g ignore ignore-dir", ..GREP }),
    ("find", Usage {
        style: Style::SingleDash,
        texts: "type maxdepth mindepth size mtime mmin user group perm regex iregex printf newermt",
        filters: "name iname path ipath wholename", outputs: "fprint fprint0 fprintf fls", commands: "exec execdir ok okdir", ..FILES
    }),
    ("fd, fdfind", Usage { operands: Operands::TextThenFiles(""), texts: "e extension t type E exclude d max-depth S j", commands: "x exec X exec-batch", ..UNKNOWN }),
    ("sed, gsed", Usage { operands: Operands::TextThenFiles("e expression f file"), texts: "e expression l", files: "f file", writes: Writes::With("i in-place"), ..UNKNOWN }),
    ("awk, gawk, mawk", Usage { operands: Operands::TextThenFiles("f file"), texts: "F v", files: "f file", ..UNKNOWN }),
    ("jq, yq, yq e, yq eval, yq ea, yq eval-all", Usage { operands: Operands::TextThenFiles("f from-file"), texts: "arg argjson indent L o", longer: ("arg argjson", 1), files: "f from-file", writes: Writes::With("i inplace"), ..UNKNOWN }),
    ("perl", Usage { texts: "e E I M", writes: Writes::With("i"), ..FILES }),

    // Files
    ("cat, tac, nl, less, more, bat, wc, file, stat, du, mkdir, cd, pushd, source, ., realpath, readlink, base64, xxd, od, hexdump, strings, cmp, paste, uniq, md5sum, sha1sum, sha256sum, shasum, zcat, unzip, dd, code, open", FILES),
    ("test, [", Usage { style: Style::SingleDash, files: "e f d r w x s L h", ..TEXT }),
    ("head, tail", Usage { texts: "n c lines bytes", ..FILES }),
    ("ls, tree", Usage { texts: "I ignore hide L", ..FILES }),
    ("cut", Usage { texts: "d f c b", ..FILES }),
    ("sort", Usage { texts: "k t S", outputs: "o output", scripts: "compress-program", ..FILES }),
    ("diff", Usage { texts: "x I U", ..FILES }),
    ("zip", Usage { texts: "x exclude", longer: ("x exclude", usize::MAX), ..FILES }),
    ("tar", Usage { texts: "exclude", files: "f file T X", directories: "C directory", scripts: "I use-compress-program to-command", ..FILES }),
    ("rm", Usage { synonyms: "r=R=recursive f=force", ..WRITER }),
    ("chmod, chown, chgrp", Usage { synonyms: "R=recursive", ..WRITER }),
    ("mv, rmdir, unlink, shred, truncate, touch, tee, gzip, gunzip, patch, sponge, trash, rimraf, vi, vim, nvim, nano, ed", WRITER),
    ("cp, ln, install", Usage { texts: "m S", outputs: "t target-directory", synonyms: "r=R=recursive f=force", ..COPIER }),
    ("rsync", Usage { texts: "exclude filter f", scripts: "e rsh", ..COPIER }),
    ("scp", Usage { texts: "P o J l c", files: "i F", ..COPIER }),
    ("curl", Usage { texts: "X request H header u user A e m w x r", files: "d data data-binary data-urlencode json F form T upload-file K config b E cert key cacert", outputs: "o output c D", ..TEXT }),
    ("wget", Usage { texts: "U t T header", files: "i post-file body-file", outputs: "O output-document o P", ..TEXT }),
];
