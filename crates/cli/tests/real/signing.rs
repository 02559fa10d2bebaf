//! Chains that git signs, with a real `ssh-keygen`.

use crate::support::hooks::turn;
use crate::support::*;

#[test]
fn a_pull_says_who_signed_and_refuses_a_bad_signature() {
    let repo = Repo::configured("").published();
    repo.sh("ssh-keygen -q -t ed25519 -N '' -f ../key
        git config gpg.format ssh; git config user.signingKey \"$PWD/../key\"; git config commit.gpgSign true
        echo \"tester@example.com $(cat ../key.pub)\" > ../signers
        git config --global gpg.ssh.allowedSignersFile \"$PWD/../signers\"");
    turn(&repo, "echo work > a.txt");
    repo.ok("share push --yes");
    repo.teammate("one")
        .ok("share pull")
        .says("signed by tester@example.com");

    let chain = format!("refs/lanelog/{}", repo.clone_id());
    repo.at("remote").sh(&format!(
        "git update-ref {chain} $(git cat-file commit {chain} | sed s/Add/And/ | git hash-object -t commit -w --stdin)"
    ));
    repo.teammate("two")
        .run("share pull")
        .exits(1)
        .says("bad signature");
}
