use std::io;
use std::path::PathBuf;

/// Whom a child runs as.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct User {
    /// Its name, or its number if it has none.
    pub name: String,
    /// Its id.
    pub uid: u32,
    /// Its primary group.
    pub gid: u32,
    /// All its groups.
    pub groups: Vec<u32>,
    /// Its home directory.
    pub home: PathBuf,
    /// Its login shell.
    pub shell: PathBuf,
}

impl User {
    /// Finds `USER[:GROUP]`, by names or numbers. A number needs no entry.
    ///
    /// It reads `/etc/passwd` and `/etc/group` itself: in a static program, the C library's lookup
    /// would load the sandbox's own modules, which may be made for another version of it.
    pub fn find(wanted: &str) -> io::Result<Self> {
        let read =
            |path| String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).into_owned();
        Self::find_in(wanted, &read("/etc/passwd"), &read("/etc/group"))
    }

    fn find_in(wanted: &str, passwd: &str, group: &str) -> io::Result<Self> {
        let unknown = |what, name| {
            io::Error::new(io::ErrorKind::NotFound, format!("there is no {what} {name:.64}"))
        };
        // The last id means "leave it as it is" to the kernel, which would be root.
        let id = |text: &str| text.parse::<u32>().ok().filter(|&id| id != u32::MAX);
        let entries = |file| str::lines(file).map(|line| line.split(':').collect::<Vec<_>>());
        let (user, primary) =
            wanted.split_once(':').map_or((wanted, None), |(user, group)| (user, Some(group)));

        let listed = entries(passwd).find_map(|entry| match entry[..] {
            [name, _, uid, gid, _, home, shell] if name == user || uid == user => {
                Some((name, id(uid)?, id(gid)?, home, shell))
            }
            _ => None,
        });
        let found = listed.or_else(|| id(user).map(|uid| (user, uid, uid, "/", "/bin/sh")));
        let (name, uid, mut gid, home, shell) = found.ok_or_else(|| unknown("user", user))?;
        if let Some(primary) = primary {
            let listed = entries(group)
                .find(|entry| entry[0] == primary)
                .and_then(|entry| id(entry.get(2)?));
            gid = listed.or_else(|| id(primary)).ok_or_else(|| unknown("group", primary))?;
        }
        let others = entries(group).filter_map(|entry| match entry[..] {
            [_, _, other, members] if members.split(',').any(|member| member == name) => {
                id(other).filter(|&other| other != gid)
            }
            _ => None,
        });
        let groups = [gid].into_iter().chain(others).collect();
        Ok(Self { name: name.into(), uid, gid, groups, home: home.into(), shell: shell.into() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_numbers_are_found_with_their_groups() {
        let find = |wanted| {
            let user = User::find_in(
                wanted,
                "# note\nci:x:1000:100::/home/ci:/bin/sh\n",
                "users:x:100:ci\ndocker:x:9:a,ci\nother:x:8:cid",
            );
            user.map(|user| (user.uid, user.groups, user.home)).map_err(|error| error.to_string())
        };
        assert_eq!(find("ci"), Ok((1000, vec![100, 9], "/home/ci".into())));
        assert_eq!(find("1000:other"), Ok((1000, vec![8, 100, 9], "/home/ci".into())));
        assert_eq!(find("77"), Ok((77, vec![77], "/".into())));
        assert_eq!(find("ci:none"), Err("there is no group none".into()));
        assert!(["", "nobody", "-1", "4294967295"].into_iter().all(|wanted| find(wanted).is_err()));
    }
}
