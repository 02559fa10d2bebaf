//! Tokens that their vendors mark with a prefix or an infix.

use std::ops::Range;
use std::sync::OnceLock;

use regex::bytes::{Regex, RegexBuilder};

use super::{Match, Rule, realism, run_end, run_start};

/// No token is shorter or longer than these.
const SHORTEST: usize = 18;
const LONGEST: usize = 4096;

pub struct Token {
    pub rule: Rule,
    pub keywords: &'static [&'static str],
    place: Place,
    /// Matched from the token's start. A group, if there is one, holds the secret.
    pub pattern: &'static str,
    compiled: OnceLock<Regex>,
}

#[derive(PartialEq)]
enum Place {
    Prefix,
    Infix,
}

fn is_token_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-.~".contains(&byte)
}

/// Whether a word starts here, counting the end of `\n`, `%3D` or a colour code as a break.
fn starts_word(bytes: &[u8], at: usize) -> bool {
    match bytes[..at] {
        [] | [.., b'\\', b'n' | b'r' | b't'] | [.., b'%', _, _] => true,
        [.., b'[' | b';', b'0'..=b'9', b'm'] | [.., b'[' | b';', _, b'0'..=b'9', b'm'] => true,
        [.., last] => !last.is_ascii_alphanumeric() && last != b'_' && last != b'-',
    }
}

impl Token {
    pub fn find(&self, bytes: &[u8], at: Range<usize>, keyword: &str) -> Option<Match> {
        if &bytes[at.clone()] != keyword.as_bytes() {
            return None;
        }
        let start = match self.place {
            Place::Prefix => at.start,
            Place::Infix => run_start(bytes, at.start, 32, is_token_byte),
        };
        // Short and unpunctuated prefixes turn up inside ordinary words.
        let is_distinctive = keyword.len() > 3 && keyword.ends_with(['_', '-']);
        if self.place == Place::Prefix && !is_distinctive && !starts_word(bytes, start) {
            return None;
        }
        // Compiling a pattern costs more than the rest of a small gate, so rule out mere names
        // first.
        let end = run_end(bytes, at.end, 200, |byte| {
            is_token_byte(byte) || b"+/=:".contains(&byte)
        });
        let rest = &bytes[at.end..end];
        let is_varied =
            rest.iter().any(u8::is_ascii_digit) || rest.iter().any(u8::is_ascii_uppercase);
        if end - start < SHORTEST || !is_varied {
            return None;
        }

        let compile = || {
            RegexBuilder::new(&format!("^(?:{})", self.pattern))
                .unicode(false)
                .build()
        };
        let regex = self
            .compiled
            .get_or_init(|| compile().expect("a test compiles every pattern"));
        let found = regex.captures(&bytes[start..bytes.len().min(start + LONGEST)])?;
        let value = found.get(1).or(found.get(0))?.range();
        let value = start + value.start..start + value.end;
        let runs_on = bytes.get(value.end).is_some_and(u8::is_ascii_alphanumeric)
            && bytes[value.end - 1] != b'=';
        let body = &bytes[if value.contains(&at.end) {
            at.end..value.end
        } else {
            value.clone()
        }];
        (!runs_on && realism::is_real_token(body)).then(|| Match::single(self.rule, value))
    }
}

macro_rules! tokens {
    ($($id:literal $title:literal $place:ident [$($keyword:literal),+] $pattern:literal;)+) => {
        pub static TOKENS: [Token; [$($id),+].len()] = [$(Token {
            rule: Rule { id: $id, title: $title },
            keywords: &[$($keyword),+],
            place: Place::$place,
            pattern: $pattern,
            compiled: OnceLock::new(),
        }),+];
    };
}

tokens! {
    // Clouds and hosting
    "aws-access-key-id" "AWS access key id" Prefix ["AKIA", "ASIA", "ABIA", "ACCA"]
        r"A(?:KI|SI|BI|CC)A[A-Z0-9]{16}";
    "aws-bedrock-key" "Amazon Bedrock API key" Prefix ["ABSK"] r"ABSK[A-Za-z0-9+/]{100,300}={0,2}";
    "google-api-key" "Google API key" Prefix ["AIza"] r"AIza[\w-]{35}";
    "google-oauth-secret" "Google OAuth client secret" Prefix ["GOCSPX-"] r"GOCSPX-[\w-]{28}";
    "google-oauth-token" "Google OAuth access token" Prefix ["ya29."] r"ya29\.(?:c\.)?[\w-]{50,}";
    "azure-storage-key" "Azure storage account key" Prefix ["AccountKey="]
        r"AccountKey=([A-Za-z0-9+/]{86}==)";
    "azure-shared-access-key" "Azure shared access key" Prefix ["SharedAccessKey="]
        r"SharedAccessKey=([A-Za-z0-9+/]{43}=)";
    "azure-client-secret" "Microsoft Entra client secret" Infix ["7Q~", "8Q~"]
        r"[\w~.-]{3}[78]Q~[\w~.-]{31,34}";
    "alibaba-access-key" "Alibaba Cloud access key id" Prefix ["LTAI"] r"LTAI[A-Za-z0-9]{20}";
    "digitalocean-token" "DigitalOcean token" Prefix ["dop_v1_", "doo_v1_", "dor_v1_"]
        r"do[por]_v1_[a-f0-9]{64}";
    "heroku-token" "Heroku API token" Prefix ["HRKU-"] r"HRKU-[\w-]{36,60}";
    "fly-token" "Fly.io token" Prefix ["fm2_", "fo1_"]
        r"fm2_[A-Za-z0-9+/]{100,}={0,2}|fo1_[\w-]{43}";
    "netlify-token" "Netlify token" Prefix ["nfp_"] r"nfp_[A-Za-z0-9]{36}";
    "tailscale-key" "Tailscale key" Prefix ["tskey-"]
        r"tskey-[a-z]{3,8}-[A-Za-z0-9]{10,20}-[A-Za-z0-9]{24,64}";
    "databricks-token" "Databricks token" Prefix ["dapi"] r"dapi[a-f0-9]{32}";
    "supabase-token" "Supabase secret key or access token" Prefix ["sbp_", "sb_secret_"]
        r"sbp_[a-f0-9]{40}|sb_secret_[\w-]{31}";
    "planetscale-token" "PlanetScale token or password" Prefix ["pscale_"]
        r"pscale_(?:tkn|pw|oauth)_[\w-]{32,64}";
    "vault-token" "HashiCorp Vault token" Prefix ["hvs.", "hvb."] r"hv[sb]\.[\w-]{24,}";
    "terraform-token" "HCP Terraform token" Infix [".atlasv1."]
        r"[A-Za-z0-9]{14}\.atlasv1\.[\w-]{60,70}";
    "pulumi-token" "Pulumi access token" Prefix ["pul-"] r"pul-[a-f0-9]{40}";
    "doppler-token" "Doppler token" Prefix ["dp.pt.", "dp.st.", "dp.sa.", "dp.ct."]
        r"dp\.(?:pt|st|sa|ct)\.(?:[a-z0-9_-]{2,35}\.)?[A-Za-z0-9]{40,44}";
    "onepassword-token" "1Password service account token" Prefix ["ops_eyJ"]
        r"ops_eyJ[\w+/-]{200,}={0,2}";
    "age-secret-key" "age secret key" Prefix ["AGE-SECRET-KEY-1"] r"AGE-SECRET-KEY-1[A-Z0-9]{58}";

    // Forges and CI
    "github-pat" "GitHub personal access token" Prefix ["ghp_"] r"ghp_[A-Za-z0-9]{36,251}";
    "github-fine-grained-pat" "GitHub fine-grained access token" Prefix ["github_pat_"]
        r"github_pat_\w{70,244}";
    "github-oauth" "GitHub OAuth token" Prefix ["gho_"] r"gho_[A-Za-z0-9]{36,251}";
    "github-app-token" "GitHub App token" Prefix ["ghu_", "ghs_"] r"gh[us]_[A-Za-z0-9]{36,251}";
    "github-refresh-token" "GitHub refresh token" Prefix ["ghr_"] r"ghr_[A-Za-z0-9]{36,251}";
    "gitlab-pat" "GitLab access token" Prefix ["glpat-"]
        r"glpat-[\w-]{20,300}(?:\.[0-9a-z]{2,9}){0,2}";
    "gitlab-deploy-token" "GitLab deploy token" Prefix ["gldt-"] r"gldt-[\w-]{20,64}";
    "gitlab-runner-token" "GitLab runner token" Prefix ["glrt-", "GR1348941"]
        r"(?:glrt-|GR1348941)[\w-]{20,300}";
    "gitlab-trigger-token" "GitLab pipeline trigger token" Prefix ["glptt-"] r"glptt-[\w-]{20,64}";
    "gitlab-oauth-secret" "GitLab OAuth application secret" Prefix ["gloas-"] r"gloas-[\w-]{64}";
    "gitlab-agent-token" "GitLab agent token" Prefix ["glagent-"] r"glagent-[\w-]{50}";
    "atlassian-token" "Atlassian API token" Prefix ["ATATT3", "ATCTT3"] r"AT[AC]TT3[\w=-]{150,250}";
    "circleci-token" "CircleCI token" Prefix ["CCIPAT_", "CCIPRJ_"]
        r"CCIP(?:AT|RJ)_[A-Za-z0-9]{22}_[a-f0-9]{40}";
    "buildkite-token" "Buildkite API token" Prefix ["bkua_"] r"bkua_[a-z0-9]{40}";
    "sonar-token" "SonarQube token" Prefix ["squ_", "sqp_", "sqa_"] r"sq[upa]_[a-f0-9]{40}";

    // Model providers
    "anthropic-key" "Anthropic key" Prefix ["sk-ant-"] r"sk-ant-[a-z]{3,5}[0-9]{2}-[\w-]{80,120}";
    "openai-key" "OpenAI API key" Prefix ["sk-proj-", "sk-svcacct-", "sk-admin-"]
        r"sk-(?:proj|svcacct|admin)-[\w-]{40,250}";
    "openrouter-key" "OpenRouter API key" Prefix ["sk-or-v1-"] r"sk-or-v1-[a-f0-9]{64}";
    "model-provider-key" "OpenAI or DeepSeek API key" Prefix ["sk-"]
        r"sk-(?:[A-Za-z0-9]{48}|[a-f0-9]{32})";
    "huggingface-token" "Hugging Face token" Prefix ["hf_"] r"hf_[A-Za-z0-9]{34,40}";
    "groq-key" "Groq API key" Prefix ["gsk_"] r"gsk_[A-Za-z0-9]{52}";
    "xai-key" "xAI API key" Prefix ["xai-"] r"xai-[A-Za-z0-9]{80}";
    "perplexity-key" "Perplexity API key" Prefix ["pplx-"] r"pplx-[A-Za-z0-9]{48}";
    "replicate-token" "Replicate API token" Prefix ["r8_"] r"r8_[A-Za-z0-9]{37}";
    "pinecone-key" "Pinecone API key" Prefix ["pcsk_"] r"pcsk_[A-Za-z0-9]{5,7}_[A-Za-z0-9]{60,70}";
    "langsmith-key" "LangSmith API key" Prefix ["lsv2_"]
        r"lsv2_(?:pt|sk)_[a-f0-9]{32}_[a-f0-9]{10}";
    "nvidia-key" "NVIDIA API key" Prefix ["nvapi-"] r"nvapi-[\w-]{60,70}";

    // Package registries
    "npm-token" "npm access token" Prefix ["npm_"] r"npm_[A-Za-z0-9]{36}";
    "pypi-token" "PyPI API token" Prefix ["pypi-AgE"] r"pypi-AgE[\w-]{50,}";
    "crates-io-token" "crates.io API token" Prefix ["cio"] r"cio[A-Za-z0-9]{32}";
    "rubygems-key" "RubyGems API key" Prefix ["rubygems_"] r"rubygems_[a-f0-9]{48}";
    "nuget-key" "NuGet API key" Prefix ["oy2"] r"oy2[a-z0-9]{43}";
    "docker-token" "Docker access token" Prefix ["dckr_pat_", "dckr_oat_"]
        r"dckr_[po]at_[\w-]{27,32}";
    "artifactory-key" "Artifactory API key" Prefix ["AKCp"] r"AKCp[A-Za-z0-9]{69}";

    // Messaging
    "slack-token" "Slack token" Prefix ["xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xoxe-"]
        r"xox[bparse]-(?:[0-9]{1,15}-){1,3}[A-Za-z0-9]{20,200}";
    "slack-app-token" "Slack app-level token" Prefix ["xapp-"]
        r"xapp-[0-9]-[A-Z0-9]{9,12}-[0-9]{10,15}-[a-z0-9]{32,64}";
    "slack-webhook" "Slack webhook address" Prefix ["hooks.slack.com/"]
        r"(?x) hooks\.slack\.com/(?:services|workflows|triggers)/
          (?:[A-Z0-9]{8,20}/){2,3} ([A-Za-z0-9]{20,40})";
    "discord-webhook" "Discord webhook address" Prefix ["discord.com/api/webhooks/"]
        r"discord\.com/api/webhooks/[0-9]{17,20}/([\w-]{60,72})";
    "telegram-bot-token" "Telegram bot token" Infix [":AA"] r"(?:bot)?([0-9]{8,12}:AA[\w-]{32,33})";
    "sendgrid-key" "SendGrid API key" Prefix ["SG."] r"SG\.[\w-]{22}\.[\w-]{43}";
    "mailchimp-key" "Mailchimp API key" Infix ["-us"] r"([a-f0-9]{32})-us[0-9]{1,2}\b";
    "brevo-key" "Brevo API key" Prefix ["xkeysib-"] r"xkeysib-[a-f0-9]{64}-[A-Za-z0-9]{16}";

    // Payments and other services
    "stripe-key" "Stripe secret key" Prefix ["sk_live_", "rk_live_", "sk_test_", "rk_test_"]
        r"[sr]k_(?:live|test)_[A-Za-z0-9]{24,247}";
    "stripe-webhook-secret" "Webhook signing secret" Prefix ["whsec_"]
        r"whsec_[A-Za-z0-9+/]{32,64}={0,2}";
    "square-token" "Square token or secret" Prefix ["sq0atp-", "sq0csp-"]
        r"sq0(?:atp-[\w-]{22}|csp-[\w-]{43})";
    "shopify-token" "Shopify token" Prefix ["shpat_", "shpca_", "shppa_", "shpss_"]
        r"shp(?:at|ca|pa|ss)_[a-fA-F0-9]{32}";
    "linear-key" "Linear API key" Prefix ["lin_api_"] r"lin_api_[A-Za-z0-9]{40}";
    "notion-token" "Notion integration token" Prefix ["ntn_"] r"ntn_[A-Za-z0-9]{44,50}";
    "figma-token" "Figma access token" Prefix ["figd_"] r"figd_[\w-]{40}";
    "postman-key" "Postman API key" Prefix ["PMAK-"] r"PMAK-[a-f0-9]{24}-[a-f0-9]{34}";
    "sentry-token" "Sentry auth token" Prefix ["sntryu_", "sntrys_"]
        r"sntryu_[a-f0-9]{64}|sntrys_eyJ[\w+/=]{80,}";
    "grafana-token" "Grafana token" Prefix ["glsa_", "glc_"]
        r"glsa_[A-Za-z0-9]{32}_[a-f0-9]{8}|glc_eyJ[A-Za-z0-9+/]{32,}={0,2}";
    "new-relic-key" "New Relic user key" Prefix ["NRAK-"] r"NRAK-[A-Z0-9]{27}";
    "mapbox-secret-token" "Mapbox secret token" Prefix ["sk.eyJ"] r"sk\.eyJ[\w-]{40,}\.[\w-]{22}";
    "jwt" "Signed JSON Web Token" Prefix ["eyJ"] r"eyJ[\w-]{15,}\.eyJ[\w-]{15,}\.[\w-]{40,}";
}
