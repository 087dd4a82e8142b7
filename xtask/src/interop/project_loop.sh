# A project's loop, as a harness would script it. The far end's ~/project is on this machine too,
# so the script can check what has arrived.
set -euxo pipefail

run() { "$GUARDIAN" run "$@"; }

run --cwd '~/project' dev 'git init -q && git add . &&
    git -c user.name=dev -c user.email=dev@localhost commit -qm Begin'
git clone -q project mirror

run dev 'python3 -m venv --without-pip .venv && . .venv/bin/activate'
test "$(run dev 'command -v python')" = "$HOME/project/.venv/bin/python"

# The test fails, and says so on stderr alone.
status=0
run dev 'python -B -m unittest' >out 2>err || status=$?
test $status = 1
test ! -s out
grep -qx 'AssertionError: -1 != 5' err

# A patch goes in, with a tab, a CR and a binary file that a terminal would have changed.
printf 'def add(a, b):\n\treturn a + b\r\n' >mirror/calc.py
head -c 100000 /dev/urandom >mirror/logo.bin
git -C mirror add .
git -C mirror diff --cached --binary | tee sent.patch | run dev 'git apply --index'
cmp mirror/calc.py project/calc.py
cmp mirror/logo.bin project/logo.bin
run dev 'python -B -m unittest' 2>err
grep -qx OK err

# The same patch comes out, with no pager and no colours.
run dev 'git diff --binary HEAD' >received.patch
cmp sent.patch received.patch
echo Add | run dev 'git -c user.name=dev -c user.email=dev@localhost commit -qF -'
test "$(run dev 'git log --format=%s')" = $'Add\nBegin'

# A server in the background has the session's directory and venv.
server=$(run --background dev 'python -B server.py')
until port=$("$GUARDIAN" logs dev | sed -n 's/^port //p') && test -n "$port"; do sleep 0.1; done
test "$(run dev "exec 3<>/dev/tcp/127.0.0.1/$port; echo 20 22 >&3; head -n 1 <&3; exec 3<&-")" = 42
"$GUARDIAN" send --job "$server" dev '1 2'
printf '3 4\n5 6\n' | "$GUARDIAN" send --job "$server" --eof dev -
"$GUARDIAN" wait dev "$server" >out 2>err
printf 'port %s\n3\n7\n11\n' "$port" | cmp - out
echo "prefix $HOME/project/.venv" | cmp - err

echo done
