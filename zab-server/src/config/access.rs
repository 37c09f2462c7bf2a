//! How clients authenticate, and which connections are taken.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::properties::Properties;
use super::setting::Setting;
use super::{ClientPorts, ConfigError, jaas};
use crate::clients::{Access, Admission, DigestAlgorithm};
use crate::secret::Secret;
use crate::tls::ClientAuth;
use crate::tree::{Scheme, Schemes};

const PROVIDER_PACKAGE: &str = "org.apache.zookeeper.server.auth.";
const PROVIDERS: [&str; 5] = ["Digest", "Ensemble", "IP", "SASL", "X509"];
const JAAS_KEY: &str = "java.security.auth.login.config";
/// As in ZooKeeper, read-only mode waits for a tick, and for at least this long.
const MIN_READ_ONLY_DELAY: Duration = Duration::from_secs(2);

pub(super) fn read_access(
    properties: &mut Properties,
    ports: &ClientPorts,
) -> Result<Access, ConfigError> {
    let providers = read_providers(properties)?;
    let has_digest = is_not_off(properties, "DigestAuthenticationProvider.enabled")?;
    let schemes = Schemes::default()
        .with(Scheme::Digest, has_digest || providers.contains("Digest"))
        .with(Scheme::Sasl, providers.contains("SASL"))
        .with(Scheme::X509, ports.tls.is_some() || providers.contains("X509"));
    let algorithm = properties.get("DigestAuthenticationProvider.digestAlg", |setting| {
        setting.choice(&DigestAlgorithm::NAMES)
    })?;
    let super_subject = properties.take("X509AuthenticationProvider.superUser");
    let names = properties.take("ensembleAuthName").map(|setting| list(&setting).collect());
    let mut access = Access {
        skip_acl: properties.get_or("skipACL", "no", read_skip_acl)? == "yes",
        schemes,
        required: Vec::new(),
        digest_algorithm: algorithm.unwrap_or_default(),
        super_digest: properties.get("DigestAuthenticationProvider.superDigest", read_digest)?,
        super_subject: super_subject.map(|it| it.value).filter(|subject| !subject.is_empty()),
        super_users: read_super_users(properties),
        sasl_users: read_sasl_users(properties)?,
        allows_failed_sasl: is_on(properties, "allowSaslFailedClients")?,
        ensemble_names: names.or(providers.contains("Ensemble").then(BTreeSet::new)),
    };
    access.required = read_required(properties, &access, ports)?;
    Ok(access)
}

pub(super) fn read_admission(
    properties: &mut Properties,
    tick: Duration,
) -> Result<Admission, ConfigError> {
    let limit = properties.get_or("maxCnxns", 0, Setting::limit)?;
    let serves = properties.get("leaderServes", |it| it.choice(&[("yes", true), ("no", false)]))?;
    Ok(Admission {
        max_connections: limit as usize,
        spares_leader: serves == Some(false),
        read_only_after: is_on(properties, "readonlymode.enabled")?
            .then_some(tick.max(MIN_READ_ONLY_DELAY)),
    })
}

fn is_on(properties: &mut Properties, key: &str) -> Result<bool, ConfigError> {
    Ok(properties.get(key, Setting::boolean)? == Some(true))
}

fn is_not_off(properties: &mut Properties, key: &str) -> Result<bool, ConfigError> {
    Ok(properties.get(key, Setting::boolean)? != Some(false))
}

fn list(setting: &Setting) -> impl Iterator<Item = String> {
    setting.value.split(',').map(str::trim).filter(|item| !item.is_empty()).map(String::from)
}

/// Takes the keys that start so, and shows them as written.
fn take_family(properties: &mut Properties, prefix: &str) -> Vec<Setting> {
    let settings = properties.take_prefixed(prefix);
    settings.iter().for_each(|setting| properties.show(&setting.key, &setting.value));
    settings
}

/// Which of [`PROVIDERS`] are listed.
fn read_providers(properties: &mut Properties) -> Result<BTreeSet<&'static str>, ConfigError> {
    let stock = |setting: &Setting| {
        let is_named = |name: &&str| {
            setting.value == format!("{PROVIDER_PACKAGE}{name}AuthenticationProvider")
        };
        PROVIDERS.into_iter().find(is_named).ok_or_else(|| {
            setting.error(
                "a Java authentication plug-in is not supported; remove the setting to run without it",
            )
        })
    };
    take_family(properties, "authProvider.").iter().map(stock).collect()
}

fn read_super_users(properties: &mut Properties) -> BTreeSet<String> {
    let settings = take_family(properties, "superUser.").into_iter();
    let names = settings.chain(properties.take("superUser")).map(|setting| setting.value);
    names.filter(|name| !name.is_empty()).collect()
}

/// ZooKeeper takes `true` and `YES` for no. Whoever wrote those may have meant either.
fn read_skip_acl(setting: &Setting) -> Result<&'static str, ConfigError> {
    match setting.value.as_str() {
        "yes" => Ok("yes"),
        "no" | "false" => Ok("no"),
        _ => Err(setting.expected("yes or no")),
    }
}

fn read_digest(setting: &Setting) -> Result<Secret, ConfigError> {
    match setting.value.split_once(':') {
        Some(_) => Ok(setting.value.as_str().into()),
        None => Err(setting.expected("user:digest")),
    }
}

fn read_sasl_users(
    properties: &mut Properties,
) -> Result<Option<BTreeMap<String, Secret>>, ConfigError> {
    let section = properties.take("sasl.serverconfig");
    let super_password = properties.take("SASLAuthenticationProvider.superPassword");
    let Some(mut file) = properties.take(JAAS_KEY) else {
        return section.map_or(Ok(None), |it| Err(it.error(format!("{JAAS_KEY} is not set"))));
    };
    // A second `=` makes Java skip its other files, and the name may be a URL.
    file.value = file.value.trim_start_matches('=').trim_start_matches("file:").into();
    let (path, name) = (file.path()?, section.as_ref().map_or("Server", |it| &it.value));
    let Some(mut users) = jaas::read_users(&path, name)? else {
        if let Some(section) = section {
            return Err(section.error(format!("{path:?} has no such section")));
        }
        properties.warnings.push(format!("{file}: has no Server section, so SASL is off"));
        return Ok(None);
    };
    match (super_password, users.get_mut("super")) {
        (None, _) => {}
        (Some(setting), None) => {
            properties.warnings.push(format!("{setting}: has no effect without a user_super"));
        }
        // As a template with an unset variable leaves it.
        (Some(setting), Some(_)) if setting.value.is_empty() => {
            return Err(setting.error("is empty, so anybody could be super; set it, or remove it"));
        }
        (Some(setting), Some(password)) => *password = setting.value.into(),
    }
    properties.get("fips-mode", |setting| match setting.boolean()? {
        true => Err(setting.error("this forbids DIGEST-MD5, which the JAAS file asks for")),
        false => Ok(()),
    })?;
    Ok(Some(users))
}

fn read_required(
    properties: &mut Properties,
    access: &Access,
    ports: &ClientPorts,
) -> Result<Vec<Scheme>, ConfigError> {
    let sasl = properties.take("sessionRequireClientSASLAuth");
    let is_enforced = properties.get("enforce.auth.enabled", Setting::boolean)?;
    let listed = properties.take("enforce.auth.schemes");
    let (setting, required) = match (sasl, listed) {
        (Some(sasl), _) if sasl.boolean()? => (sasl, vec![Scheme::Sasl]),
        (_, Some(listed)) if is_enforced.is_none() => {
            let lack = "clients need not authenticate without enforce.auth.enabled=true";
            properties.warnings.push(format!("{listed}: has no effect; {lack}"));
            return Ok(Vec::new());
        }
        _ if is_enforced != Some(true) => return Ok(Vec::new()),
        (_, None) => return Err(properties.missing("enforce.auth.schemes", "sasl")),
        (_, Some(listed)) => {
            let schemes: Option<Vec<_>> =
                list(&listed).map(|name| Scheme::named(name.as_bytes())).collect();
            let schemes = schemes.filter(|schemes| !schemes.is_empty());
            let schemes = schemes.ok_or_else(|| listed.expected("some of sasl,x509,digest,ip"))?;
            (listed, schemes)
        }
    };
    let asks_for_certificates =
        ports.tls.as_ref().is_some_and(|tls| tls.settings.client_auth != ClientAuth::None);
    let lack = required.iter().find_map(|scheme| match scheme {
        Scheme::Sasl if access.sasl_users.is_none() => {
            Some(format!("sasl needs -D{JAAS_KEY} to name a JAAS file with a Server section"))
        }
        Scheme::X509 if !asks_for_certificates => {
            Some("x509 needs a TLS port, and ssl.clientAuth other than none".into())
        }
        Scheme::Digest if !access.schemes.has(Scheme::Digest) => {
            Some("digest is turned off by DigestAuthenticationProvider.enabled".into())
        }
        _ => None,
    });
    lack.map_or(Ok(required), |lack| Err(setting.error(lack)))
}
