/// A reason to distrust a fit.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Warning {
    /// This variance is estimated as zero. It is that of a grouping factor's intercepts, such as
    /// `item`, or of a slope, such as `age by item`.
    #[error("singular fit: the variance of {0} is estimated as zero")]
    Singular(String),
    /// These coefficients have no finite estimate.
    #[error("separation: some responses are predicted perfectly, so the estimates and tests of {} mean nothing", .0.join(", "))]
    Separation(Vec<String>),
    /// Nearly every group of this factor always gives one response.
    #[error(
        "separation by {0}: nearly every group always gives one response, so its SD and all standard errors are unreliable"
    )]
    SeparatedGroups(String),
    /// These columns repeat earlier ones, and were dropped.
    #[error("an empty cell or dependent predictors: dropped {}", .0.join(", "))]
    Dropped(Vec<String>),
    /// The search did not end at a maximum.
    #[error("the fit did not converge")]
    NotConverged,
    /// One of this grouping factor's random effects is estimated to follow from its others, as with a
    /// correlation of 1.
    #[error("singular fit: the random effects of {0} are estimated as perfectly correlated")]
    SingularCorrelation(String),
    /// Other SDs and correlations for this grouping factor fit the data just as well. The fixed
    /// effects are not affected.
    #[error(
        "the data do not determine the SDs and correlations of {0}: a slope never varies within its groups, or two random terms overlap, as they do with || and a factor"
    )]
    Undetermined(String),
    /// This grouping factor's slopes have grown without bound. The Laplace approximation does that
    /// when a binary response has few trials for each of them, in lme4 too.
    #[error(
        "the SDs of the slopes by {0} ran off, so no estimate or test of this fit means anything; the groups have too few trials, so take out a slope"
    )]
    SlopesRanOff(String),
}
