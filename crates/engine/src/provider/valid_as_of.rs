//! Enforcement point 4, `validAsOf`: an answer counts only for what the host issued.

use lanelog_events::ProviderResult;

/// A warm provider may list blobs that it kept from an earlier question, as long as it may still
/// read them.
pub fn staleness(result: &ProviderResult) -> Option<&'static str> {
    let issued = &result.issued;
    let claimed = &result.claimed;
    let differences = [
        (
            claimed.baseline != issued.baseline,
            "it names another baseline",
        ),
        (
            issued.changeset.is_some() && claimed.changeset != issued.changeset,
            "it names another changeset digest",
        ),
        (
            issued
                .blobs
                .iter()
                .any(|blob| claimed.blobs.binary_search(blob).is_err()),
            "it leaves out a blob that it read",
        ),
        (
            result.foreign_blobs > 0,
            "it names a blob that it could not have read",
        ),
    ];
    differences
        .into_iter()
        .find_map(|(differs, how)| differs.then_some(how))
}
