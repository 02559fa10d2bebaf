//! Maven and Gradle builds. The outermost one runs the tests of those inside it.

use super::check::{Check, Role};
use super::folder::{Folder, Project};
use super::package::{Ecosystem, Package};
use super::words;

const JVM: Ecosystem = Ecosystem {
    name: "jvm",
    sources: "groovy,java,kt,scala",
    settings: "gradle,kts,properties",
};
const MAVEN_MANIFEST: &str = "pom.xml";
const MANIFESTS: &[&str] = &[
    MAVEN_MANIFEST,
    "build.gradle",
    "build.gradle.kts",
    "settings.gradle",
    "settings.gradle.kts",
];

pub(super) fn packages(project: &Project) -> Vec<Package<'_>> {
    let folders = project.folders_with(MANIFESTS);
    // The Android half of a mobile app does not build by itself.
    let is_build = |folder: &Folder| {
        !folders.iter().any(|outer| outer.is_above(*folder))
            && folder.and_above().all(|outer| outer.name() != "android")
    };
    folders
        .iter()
        .copied()
        .filter(is_build)
        .map(package)
        .collect()
}

fn package(folder: Folder) -> Package {
    let (wrapper, program, arguments) = if folder.has(MAVEN_MANIFEST) {
        ("./mvnw", "mvn", "--batch-mode --quiet test")
    } else {
        ("./gradlew", "gradle", "--console=plain --no-daemon test")
    };
    let mut package = Package::new(&JVM, folder);
    match [wrapper, program]
        .into_iter()
        .find(|program| folder.can_run(program))
    {
        Some(program) => {
            package.checks.push(Check::new(
                Role::Test,
                words(&format!("{program} {arguments}")),
            ));
        }
        None => package
            .left_out
            .push(format!("The tests, since {program} is not installed.")),
    }
    package
}
