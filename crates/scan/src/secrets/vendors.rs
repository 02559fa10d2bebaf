//! Services whose name, next to a random value, suggests a key. Hosts of code are not among them,
//! since the values next to those are commits.

use std::collections::HashSet;
use std::sync::LazyLock;

const VENDORS: &str = "\
    abuseipdb accuweather adafruit adobe adyen agora airbrake airtable aiven akamai alchemy \
    algolia alibaba aliyun alpaca alphavantage anthropic apify appcenter artifactory asana \
    assemblyai atlassian aws baidu bamboohr baremetrics beamer betterstack bigcommerce binance \
    bintray bitbucket bitfinex bitly bitrise bittrex blockfrost braintree branchio brevo \
    browserstack bugsnag buildkite calendly censys cerebras chargebee circleci clarifai \
    clearbit clickup cloudant cloudflare cloudinary cloudsmith codacy codeclimate codecov \
    cohere coinbase coingecko coinmarketcap confluent contentful couchbase coveralls crowdin \
    cryptocompare databricks datadog deepgram deepl deepseek digitalocean discord disqus \
    dockerhub docusign doppler droneci dropbox duffel dynatrace easypost elevenlabs etherscan \
    etsy eventbrite facebook fastly fauna figma finnhub firebase firecrawl fireworks flickr \
    foursquare freshbooks freshdesk frontegg gemini geoapify geocodio giphy gitter gocardless \
    grafana groq hashnode heroku hetzner honeycomb hubspot huggingface imagekit imgur infura \
    instagram intercom ipdata ipinfo ipstack jenkins jfrog jira jotform klaviyo kraken kucoin \
    langchain langsmith launchdarkly lemonsqueezy linkedin linode loggly logz lokalise looker \
    mailchimp mailerlite mailgun mailjet mandrill mapbox mapquest mattermost maxmind \
    meilisearch meraki messagebird metabase minio mistral mixpanel mollie moralis netlify \
    newrelic newsapi nexmo ngrok nylas okta onelogin onesignal openai openrouter openweather \
    openweathermap opsgenie pagerduty pastebin paypal paystack pendo perplexity pexels pinata \
    pinecone pipedrive plaid planetscale plivo postmark pubnub pushbullet pusher pushover \
    qdrant rapidapi razorpay recaptcha recurly reddit rollbar salesforce saucelabs scaleway \
    scraperapi scrapingbee sendbird sendgrid sendinblue serpapi serper shippo shodan shopify \
    smartsheet snowflake snyk softlayer sonarcloud sonarqube sparkpost splunk spotify \
    squarespace stackhawk statuspage storyblok strava stripe sumologic supabase tailscale \
    tavily teamcity telegram telnyx tencent textmagic tmdb todoist tomtom travis travisci \
    trello tumblr twilio twitch twitter typeform typesense unsplash upstash uptimerobot vercel \
    vimeo virustotal vonage vultr wakatime wandb weatherapi weatherbit weaviate webflow wechat \
    weixin yandex yelp zendesk zoho zuplo";

/// For a word in lower case.
pub fn is_vendor(word: &str) -> bool {
    static KNOWN: LazyLock<HashSet<&str>> = LazyLock::new(|| VENDORS.split(' ').collect());
    KNOWN.contains(word)
}
