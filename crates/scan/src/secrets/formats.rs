//! The formats in which vendors issue their tokens.

use std::sync::OnceLock;

use super::Rule;
use super::tokens::{Place, Token};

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
    "heroku-token" "Heroku API token" Prefix ["HRKU-"] r"HRKU-[\w-]{36,64}";
    "fly-token" "Fly.io token" Prefix ["fm2_", "fo1_"]
        r"fm2_[A-Za-z0-9+/]{100,}={0,2}|fo1_[\w-]{43}";
    "netlify-token" "Netlify token" Prefix ["nfp_"] r"nfp_[A-Za-z0-9]{36}";
    "tailscale-key" "Tailscale key" Prefix ["tskey-"]
        r"tskey-[a-z]{3,8}-[A-Za-z0-9]{10,20}-[A-Za-z0-9]{24,64}";
    "databricks-token" "Databricks token" Prefix ["dapi"] r"dapi[a-f0-9]{32}";
    "supabase-token" "Supabase secret key or access token" Prefix ["sbp_", "sb_secret_"]
        r"sbp_(?:v0_|oauth_)?[a-z0-9]{40}|sb_secret_[\w-]{31}";
    "planetscale-token" "PlanetScale token or password" Prefix ["pscale_"]
        r"pscale_(?:tkn|pw|oauth)_[\w-]{32,64}";
    "vault-token" "HashiCorp Vault token" Prefix ["hvs.", "hvb.", "hvr."] r"hv[sbr]\.[\w-]{24,}";
    "terraform-token" "HCP Terraform token" Infix [".atlasv1."]
        r"[A-Za-z0-9]{14}\.atlasv1\.[\w-]{60,70}";
    "pulumi-token" "Pulumi access token" Prefix ["pul-"] r"pul-[a-f0-9]{40}";
    "doppler-token" "Doppler token" Prefix ["dp.pt.", "dp.st.", "dp.sa.", "dp.ct."]
        r"dp\.(?:pt|st|sa|ct)\.(?:[a-z0-9_-]{2,35}\.)?[A-Za-z0-9]{40,44}";
    "onepassword-token" "1Password service account token" Prefix ["ops_eyJ"]
        r"ops_eyJ[\w+/-]{200,}={0,2}";
    "age-secret-key" "age secret key" Prefix ["AGE-SECRET-KEY-1"] r"AGE-SECRET-KEY-1[A-Z0-9]{58}";
    "aws-bedrock-session-key" "Amazon Bedrock short-term API key" Prefix ["bedrock-api-key-"]
        r"bedrock-api-key-[A-Za-z0-9+/]{60,}={0,2}";
    "aws-appsync-key" "AWS AppSync API key" Prefix ["da2-"] r"da2-[a-z0-9]{26}";
    "amazon-mws-token" "Amazon MWS token" Prefix ["amzn.mws."] r"amzn\.mws\.[a-f0-9-]{36}";
    "google-refresh-token" "Google OAuth refresh token" Prefix ["1//0"] r"1//0[\w-]{60,200}";
    "firebase-server-key" "Firebase Cloud Messaging server key" Infix [":APA91b"]
        r"AAAA[\w-]{7}:APA91b[\w-]{134}";
    "azure-service-key" "Azure or Azure DevOps key" Infix ["JQQJ99"]
        r"[A-Za-z0-9]{52}JQQJ99[A-Za-z0-9]{26}(?:==)?";
    "azure-resource-key" "Azure resource key" Infix ["+ASt", "ACDb", "+ABa"]
        r"[A-Za-z0-9+/]{76}(?:\+ASt|ACDb|\+ABa)[A-Za-z0-9+/]{5}[AQgw]==";
    "azure-application-key" "Azure Functions, Search or Cache key" Infix ["AzFu", "AzSe", "AzCa"]
        r"(?x) [\w-]{44}AzFu[\w-]{5}[AQgw]== | [A-Za-z0-9]{42}AzSe[A-Za-z0-9]{6}
          | [A-Za-z0-9]{33}AzCa[A-Za-z0-9]{6}=";
    "tencent-secret-id" "Tencent Cloud secret id" Prefix ["AKID"] r"AKID[A-Za-z0-9]{32}";
    "yandex-key" "Yandex Cloud API key or OAuth token" Prefix ["AQVN", "y0_"]
        r"AQVN[\w-]{35,38}|y0_[\w-]{55,60}";
    "cloudflare-origin-key" "Cloudflare origin CA key" Prefix ["v1.0-"]
        r"v1\.0-[a-f0-9]{24}-[a-f0-9]{146}";
    "cloudflare-api-token" "Cloudflare API token or key" Prefix ["cfut_", "cfat_", "cfk_"]
        r"cf(?:ut|at|k)_[A-Za-z0-9]{40,48}";
    "vercel-access-token" "Vercel token" Prefix ["vcp_", "vci_", "vca_", "vcr_", "vck_"]
        r"vc[piark]_[A-Za-z0-9]{50,60}";
    "vercel-blob-token" "Vercel Blob token" Prefix ["vercel_blob_rw_"]
        r"vercel_blob_rw_[A-Za-z0-9]{16}_[A-Za-z0-9]{30}";
    "render-key" "Render API key" Prefix ["rnd_"] r"rnd_[A-Za-z0-9]{28}";
    "deno-token" "Deno Deploy token" Prefix ["ddp_", "ddo_", "ddw_"] r"dd[pow]_[A-Za-z0-9]{36}";
    "neon-key" "Neon API key" Prefix ["napi_"] r"napi_[a-z0-9]{64}";
    "aiven-password" "Aiven service password" Prefix ["AVNS_"] r"AVNS_[\w-]{15,25}";
    "mongodb-atlas-secret" "MongoDB Atlas service account secret" Prefix ["mdb_sa_sk_"]
        r"mdb_sa_sk_[\w-]{40}";
    "cockroach-key" "CockroachDB Cloud API key" Prefix ["CCDB1_"]
        r"CCDB1_[A-Za-z0-9]{22}_[A-Za-z0-9]{40}";
    "confluent-secret" "Confluent Cloud API secret" Prefix ["cflt"] r"cflt[A-Za-z0-9+/]{60}";
    "openshift-token" "OpenShift access token" Prefix ["sha256~"] r"sha256~[\w-]{43}";
    "portainer-token" "Portainer access token" Prefix ["ptr_"] r"ptr_[A-Za-z0-9+/]{43}=";
    "scalingo-token" "Scalingo API token" Prefix ["tk-us-"] r"tk-us-[\w-]{48}";
    "infracost-key" "Infracost API key" Prefix ["ico-"] r"ico-[A-Za-z0-9]{32}";
    "defined-networking-key" "Defined Networking API key" Prefix ["dnkey-"]
        r"dnkey-[A-Za-z0-9]{26}-[A-Za-z0-9]{52}";
    "onepassword-secret-key" "1Password secret key" Prefix ["A3-"]
        r"A3-[A-Z0-9]{6}-[A-Z0-9]{6}-?[A-Z0-9]{5}(?:-[A-Z0-9]{5}){3}";

    // Forges and CI
    "github-pat" "GitHub personal access token" Prefix ["ghp_"] r"ghp_[A-Za-z0-9]{36,251}";
    "github-fine-grained-pat" "GitHub fine-grained access token" Prefix ["github_pat_"]
        r"github_pat_\w{70,244}";
    "github-oauth" "GitHub OAuth token" Prefix ["gho_"] r"gho_[A-Za-z0-9]{36,251}";
    "github-app-token" "GitHub App token" Prefix ["ghu_", "ghs_"]
        r"ghs_[0-9]{1,12}_eyJ[\w-]{10,}\.[\w-]{10,}\.[\w-]{20,}|gh[us]_[A-Za-z0-9]{36,251}";
    "github-refresh-token" "GitHub refresh token" Prefix ["ghr_"] r"ghr_[A-Za-z0-9]{36,251}";
    "gitlab-pat" "GitLab access token" Prefix ["glpat-"]
        r"glpat-[\w-]{20,300}(?:\.[0-9a-z]{2,9}){0,2}";
    "gitlab-deploy-token" "GitLab deploy token" Prefix ["gldt-"] r"gldt-[\w-]{20,64}";
    "gitlab-runner-token" "GitLab runner token" Prefix ["glrt-", "glrtr-", "GR1348941"]
        r"(?:glrtr?-|GR1348941)[\w-]{20,300}(?:\.[0-9a-z]{2,9}){0,2}";
    "gitlab-trigger-token" "GitLab pipeline trigger token" Prefix ["glptt-"] r"glptt-[\w-]{20,64}";
    "gitlab-oauth-secret" "GitLab OAuth application secret" Prefix ["gloas-"] r"gloas-[\w-]{64}";
    "gitlab-agent-token" "GitLab agent token" Prefix ["glagent-"] r"glagent-[\w-]{50}";
    "gitlab-token" "GitLab token"
        Prefix ["glcbt-", "glimt-", "glft-", "glffct-", "glsoat-", "glwt-"]
        r"gl(?:cbt|imt|ft|ffct|soat|wt)-[\w-]{20,300}(?:\.[\w-]{2,500}){0,2}";
    "gitlab-session" "GitLab session cookie" Prefix ["_gitlab_session="]
        r"_gitlab_session=([a-z0-9]{32})";
    "bitbucket-password" "Bitbucket app password" Prefix ["ATBB"]
        r"ATBB[A-Za-z0-9]{24,32}(?:[A-F0-9]{8})?";
    "bitbucket-token" "Bitbucket Data Center token" Prefix ["BBDC-"] r"BBDC-[A-Za-z0-9+/]{40,50}";
    "harness-token" "Harness token" Prefix ["pat.", "sat."]
        r"[ps]at\.[\w-]{22}\.[a-z0-9]{24}\.[A-Za-z0-9]{20}";
    "octopus-key" "Octopus Deploy API key" Prefix ["API-"] r"API-[A-Z0-9]{26,34}";
    "sourcegraph-token" "Sourcegraph token" Prefix ["sgp_"]
        r"sgp_(?:[a-f0-9]{16}_|local_)?[a-f0-9]{40}";
    "snyk-token" "Snyk token" Prefix ["snyk_uat.", "snyk_sat."]
        r"snyk_[us]at\.[a-f0-9]{8}\.[\w-]{40,}\.[\w-]{40,}";
    "dependency-track-key" "Dependency-Track API key" Prefix ["odt_"]
        r"odt_(?:[A-Za-z0-9]{8}_)?[A-Za-z0-9]{32}";
    "deepsource-token" "DeepSource token" Prefix ["dsp_"] r"dsp_[a-f0-9]{36,40}";
    "prefect-key" "Prefect API key" Prefix ["pnu_", "pnb_"] r"pn[ub]_[A-Za-z0-9]{36}";
    "atlassian-token" "Atlassian API token" Prefix ["ATATT3", "ATCTT3"] r"AT[AC]TT3[\w=-]{150,250}";
    "circleci-token" "CircleCI token" Prefix ["CCIPAT_", "CCIPRJ_"]
        r"CCIP(?:AT|RJ)_[A-Za-z0-9]{22}_[a-f0-9]{40}";
    "buildkite-token" "Buildkite token" Prefix ["bkua_", "bkaa_", "bkar_", "bkct_", "bkpt_"]
        r"bk(?:ua|aa|ar|ct|pt)_[A-Za-z0-9]{40,100}";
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
    "openai-legacy-key" "OpenAI API key" Infix ["T3BlbkFJ"] r"sk-[\w-]{20,74}T3BlbkFJ[\w-]{20,74}";
    "cerebras-key" "Cerebras API key" Prefix ["csk-"] r"csk-[a-z0-9]{48}";
    "fireworks-key" "Fireworks AI API key" Prefix ["fw_"] r"fw_[A-Za-z0-9]{22,24}";
    "together-key" "Together AI API key" Prefix ["tgp_v1_"] r"tgp_v1_[\w-]{43}";
    "voyage-key" "Voyage AI API key" Prefix ["pa-"] r"pa-[\w-]{43}";
    "jina-key" "Jina AI API key" Prefix ["jina_"] r"jina_[a-f0-9]{32}[\w-]{28}";
    "elevenlabs-key" "ElevenLabs API key" Prefix ["sk_"] r"sk_[a-f0-9]{48}";
    "anyscale-key" "Anyscale credential" Prefix ["esecret_"] r"esecret_[a-z0-9]{26}";
    "friendli-token" "FriendliAI token" Prefix ["flp_"] r"flp_[A-Za-z0-9]{46}";
    "llamacloud-key" "LlamaCloud API key" Prefix ["llx-"] r"llx-[A-Za-z0-9]{48}";
    "langfuse-key" "Langfuse secret key" Prefix ["sk-lf-"] r"sk-lf-[a-f0-9-]{36}";
    "wandb-key" "Weights & Biases API key" Prefix ["wandb_v1_"] r"wandb_v1_\w{77}";
    "huggingface-organization-token" "Hugging Face organization token" Prefix ["api_org_"]
        r"api_org_[A-Za-z]{34}";
    "runpod-key" "RunPod API key" Prefix ["rpa_"] r"rpa_[A-Z0-9]{40}[a-z0-9]{6}";
    "e2b-key" "E2B API key" Prefix ["e2b_"] r"e2b_[a-f0-9]{40}";
    "tavily-key" "Tavily API key" Prefix ["tvly-"] r"tvly-(?:dev-|prod-)?[A-Za-z0-9]{32}";
    "firecrawl-key" "Firecrawl API key" Prefix ["fc-"] r"fc-[a-f0-9]{32}";
    "brave-search-key" "Brave Search API key" Prefix ["BSA"] r"BSA[\w-]{28}";
    "apify-token" "Apify token" Prefix ["apify_api_"] r"apify_api_[\w-]{36}";
    "browserbase-key" "Browserbase API key" Prefix ["bb_live_"] r"bb_live_[\w-]{27}";
    "context7-key" "Context7 API key" Prefix ["ctx7sk-"] r"ctx7sk-[a-f0-9-]{36}";

    // Package registries
    "npm-token" "npm access token" Prefix ["npm_"] r"npm_[A-Za-z0-9]{36}";
    "pypi-token" "PyPI API token" Prefix ["pypi-AgE"] r"pypi-AgE[\w-]{50,}";
    "crates-io-token" "crates.io API token" Prefix ["cio"] r"cio[A-Za-z0-9]{32}";
    "rubygems-key" "RubyGems API key" Prefix ["rubygems_"] r"rubygems_[a-f0-9]{48}";
    "nuget-key" "NuGet API key" Prefix ["oy2"] r"oy2[a-z0-9]{43}";
    "docker-token" "Docker access token" Prefix ["dckr_pat_", "dckr_oat_"]
        r"dckr_[po]at_[\w-]{27,32}";
    "artifactory-key" "Artifactory API key" Prefix ["AKCp"] r"AKCp[A-Za-z0-9]{69}";
    "artifactory-token" "Artifactory reference token" Prefix ["cmVmdGtu"]
        r"cmVmdGtu[A-Za-z0-9]{56}";
    "clojars-token" "Clojars deploy token" Prefix ["CLOJARS_"] r"CLOJARS_[a-z0-9]{60}";

    // Messaging
    "slack-token" "Slack token"
        Prefix ["xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xoxe-", "xoxc-"]
        r"xox[bparsec]-(?:[0-9]{1,15}-){1,4}[A-Za-z0-9]{20,200}";
    "slack-app-token" "Slack app-level token" Prefix ["xapp-"]
        r"xapp-[0-9]-[A-Z0-9]{9,12}-[0-9]{10,15}-[a-z0-9]{32,64}";
    "slack-webhook" "Slack webhook address" Prefix ["hooks.slack.com/"]
        r"(?x) hooks\.slack\.com/(?:services|workflows|triggers)/
          (?:[A-Z0-9]{8,20}/){2,3} ([A-Za-z0-9]{20,40})";
    "discord-webhook" "Discord webhook address"
        Prefix ["discord.com/api/", "discordapp.com/api/"]
        r"discord(?:app)?\.com/api/(?:v[0-9]{1,2}/)?webhooks/[0-9]{17,20}/([\w-]{60,72})";
    "telegram-bot-token" "Telegram bot token" Infix [":AA"] r"(?:bot)?([0-9]{8,12}:AA[\w-]{32,33})";
    "sendgrid-key" "SendGrid API key" Prefix ["SG."] r"SG\.[\w-]{22}\.[\w-]{43}";
    "mailchimp-key" "Mailchimp API key" Infix ["-us"] r"([a-f0-9]{32})-us[0-9]{1,2}\b";
    "brevo-key" "Brevo API key" Prefix ["xkeysib-"] r"xkeysib-[a-f0-9]{64}-[A-Za-z0-9]{16}";
    "slack-configuration-token" "Slack configuration token" Prefix ["xoxe.xox"]
        r"xoxe\.xox[bp]-[0-9]-[A-Za-z0-9]{140,170}";
    "discord-bot-token" "Discord bot token" Infix [".G", ".H", ".Y", ".X"]
        r"[MNO][A-Za-z0-9]{23,27}\.[GHYX][\w-]{5}\.[\w-]{27,38}";
    "teams-webhook" "Microsoft Teams webhook address" Prefix ["/IncomingWebhook/"]
        r"/IncomingWebhook/([a-f0-9]{32})";
    "brevo-smtp-key" "Brevo SMTP key" Prefix ["xsmtpsib-"]
        r"xsmtpsib-[a-f0-9]{64}-[A-Za-z0-9]{16}";
    "mailgun-private-key" "Mailgun API key" Prefix ["key-"] r"key-[a-f0-9]{32}";
    "mailersend-token" "MailerSend token" Prefix ["mlsn."] r"mlsn\.[a-f0-9]{64}";
    "resend-key" "Resend API key" Prefix ["re_"] r"re_[A-Za-z0-9]{8}_[A-Za-z0-9]{24}";
    "twilio-key" "Twilio API key" Prefix ["SK"] r"SK[a-f0-9]{32}";
    "facebook-token" "Facebook access token" Prefix ["EAA"] r"EAA[A-Za-z0-9]{100,400}";
    "twitter-bearer-token" "X (Twitter) bearer token" Prefix ["AAAAAAAAAAAAAAAAAAAAA"]
        r"A{21}([A-Za-z0-9]{9,12}AAAAAA[A-Za-z0-9%]{60,90})";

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
    "square-access-token" "Square access token" Prefix ["EAAA"] r"EAAA[\w-]{60}";
    "paddle-key" "Paddle API key" Prefix ["pdl_live_apikey_"]
        r"pdl_live_apikey_[a-z0-9]{26}_[A-Za-z0-9]{22}_[A-Za-z0-9]{3}";
    "flutterwave-key" "Flutterwave secret key" Prefix ["FLWSECK"]
        r"FLWSECK(?:_TEST)?-[a-h0-9]{32}-X";
    "plaid-token" "Plaid access token"
        Prefix ["access-production-", "access-development-", "access-sandbox-"]
        r"access-(?:production|development|sandbox)-[a-f0-9-]{36}";
    "easypost-key" "EasyPost API key" Prefix ["EZAK", "EZTK"] r"EZ[AT]K[A-Za-z0-9]{54}";
    "shippo-token" "Shippo token" Prefix ["shippo_live_", "shippo_test_"]
        r"shippo_(?:live|test)_[a-f0-9]{40}";
    "duffel-token" "Duffel token" Prefix ["duffel_live_", "duffel_test_"]
        r"duffel_(?:live|test)_[\w-]{43}";
    "airtable-token" "Airtable personal access token" Prefix ["pat"]
        r"pat[A-Za-z0-9]{14}\.[a-f0-9]{64}";
    "notion-secret" "Notion integration secret" Prefix ["secret_"] r"secret_[A-Za-z0-9]{43}";
    "linear-oauth-token" "Linear OAuth token" Prefix ["lin_oauth_"] r"lin_oauth_[a-f0-9]{64}";
    "hubspot-token" "HubSpot private app token" Prefix ["pat-na", "pat-eu"]
        r"pat-(?:na|eu)[0-9]-[a-f0-9-]{36}";
    "contentful-token" "Contentful personal access token" Prefix ["CFPAT-"] r"CFPAT-[\w-]{43}";
    "dropbox-token" "Dropbox access token" Prefix ["sl."] r"sl\.(?:u\.)?[\w-]{130,}";
    "typeform-token" "Typeform token" Prefix ["tfp_"] r"tfp_\w{40,60}";
    "frameio-token" "Frame.io token" Prefix ["fio-u-"] r"fio-u-[\w-]{64}";
    "readme-key" "ReadMe API key" Prefix ["rdme_"] r"rdme_[a-z0-9]{70}";
    "adobe-secret" "Adobe client secret" Prefix ["p8e-"] r"p8e-[\w-]{32}";
    "adafruit-key" "Adafruit IO key" Prefix ["aio_"] r"aio_[A-Za-z0-9]{28}";
    "maxmind-key" "MaxMind licence key" Infix ["_mmk"] r"[A-Za-z0-9]{6}_[A-Za-z0-9]{29}_mmk";
    "salesforce-token" "Salesforce refresh token" Prefix ["5Aep861"] r"5Aep861[\w.]{70,90}";
    "posthog-key" "PostHog personal API key" Prefix ["phx_"] r"phx_[A-Za-z0-9]{40,52}";
    "segment-token" "Segment public API token" Prefix ["sgp_"] r"sgp_[A-Za-z0-9]{64}";
    "new-relic-service-key" "New Relic API key" Prefix ["NRAA-", "NRII-", "NRIQ-", "NRRA-"]
        r"NRAA-[a-f0-9]{27}|NRI[IQ]-[\w-]{25,32}|NRRA-[a-f0-9]{42}";
    "new-relic-license-key" "New Relic licence key" Infix ["NRAL"]
        r"[a-z0-9]{32}[A-Fa-f0-9]{4}NRAL";
    "grafana-key" "Grafana API key" Prefix ["eyJrIjoi"] r"eyJrIjoi[A-Za-z0-9]{60,200}={0,2}";
    "dynatrace-token" "Dynatrace token" Prefix ["dt0c01.", "dt0s"]
        r"dt0(?:c01|s[0-9]{2})\.[A-Z0-9]{8,24}\.[A-Z0-9]{64}";
    "honeycomb-key" "Honeycomb ingest key" Prefix ["hcaik_", "hcxik_", "hcbik_"]
        r"hc[abx]ik_[a-z0-9]{58}";
    "axiom-token" "Axiom token" Prefix ["xaat-", "xapt-"] r"xa[ap]t-[a-f0-9-]{36}";
    "rootly-key" "Rootly API key" Prefix ["rootly_"] r"rootly_[a-f0-9]{64}";
    "jwt" "Signed JSON Web Token" Prefix ["eyJ"] r"eyJ[\w-]{15,}\.ey[\w-]{15,}\.[\w-]{40,}";
}
