//! The keys under `ssl.` and `ssl.quorum.`.

use super::ConfigError;
use super::properties::Properties;
use super::setting::{Setting, printable};
use crate::tls::{self, ClientAuth, Password, StoreError, StoreFile, TlsSettings, Version};

const CLIENT_AUTH: [(&str, ClientAuth); 3] =
    [("need", ClientAuth::Need), ("want", ClientAuth::Want), ("none", ClientAuth::None)];
const VERSIONS: [Version; 2] = [Version::Tls13, Version::Tls12];

/// Takes the keys under `prefix`, for a feature that is on. `verifies_client_host` is the default
/// of `clientHostnameVerification`. The stores are not opened.
pub(super) fn read(
    properties: &mut Properties,
    prefix: &'static str,
    verifies_client_host: bool,
) -> Result<TlsSettings, ConfigError> {
    let keys = &mut Keys { properties, prefix };
    keys.refuse_the_unsupported()?;
    let key_store = keys.store("keyStore")?.ok_or_else(|| keys.missing("keyStore"))?;
    let client_auth = keys.get("clientAuth", |it| it.choice(&CLIENT_AUTH))?;
    let client_auth = client_auth.unwrap_or(ClientAuth::Need);
    let trust_store = keys.store("trustStore")?;
    // Java would trust every public authority instead, and so nearly anybody.
    if trust_store.is_none() && client_auth != ClientAuth::None {
        return Err(keys.missing("trustStore"));
    }
    let verifies_hosts = keys.get("hostnameVerification", Setting::boolean)?.unwrap_or(true);
    let verifies_client_host =
        keys.get("clientHostnameVerification", Setting::boolean)?.unwrap_or(verifies_client_host);
    let versions = keys.versions()?;
    let settings = TlsSettings {
        prefix,
        key_store,
        trust_store,
        client_auth,
        cipher_suites: keys.cipher_suites(&versions)?,
        versions,
        verifies_server_host: verifies_hosts,
        verifies_client_host: verifies_hosts && verifies_client_host,
    };
    keys.show(&settings);
    Ok(settings)
}

impl From<StoreError> for ConfigError {
    fn from(StoreError { setting, file, problem }: StoreError) -> Self {
        Self::new(setting, format_args!("{file:?} {problem}"))
    }
}

struct Keys<'a> {
    properties: &'a mut Properties,
    prefix: &'static str,
}

impl Keys<'_> {
    /// As in ZooKeeper, an empty value is no value.
    fn take(&mut self, key: &str) -> Option<Setting> {
        let setting = self.properties.take(&format!("{}{key}", self.prefix));
        setting.filter(|setting| !setting.value.is_empty())
    }

    fn get<T>(
        &mut self,
        key: &str,
        read: impl FnOnce(&Setting) -> Result<T, ConfigError>,
    ) -> Result<Option<T>, ConfigError> {
        self.take(key).as_ref().map(read).transpose()
    }

    fn show(&mut self, settings: &TlsSettings) {
        let client_auth = CLIENT_AUTH.iter().find(|(_, it)| *it == settings.client_auth);
        let versions: Vec<_> = settings.versions.iter().map(|version| version.name()).collect();
        for (key, value) in [
            ("clientAuth", client_auth.expect("every choice has a name").0.into()),
            ("enabledProtocols", versions.join(",")),
            ("ciphersuites", settings.cipher_suites.join(",")),
            ("hostnameVerification", settings.verifies_server_host.to_string()),
            ("clientHostnameVerification", settings.verifies_client_host.to_string()),
        ] {
            self.properties.show(&format!("{}{key}", self.prefix), value);
        }
    }

    fn missing(&self, store: &str) -> ConfigError {
        let key = format!("{}{store}.location", self.prefix);
        self.properties.missing(&key, &format!("/etc/zookeeper/{}.p12", store.to_lowercase()))
    }

    fn refuse_the_unsupported(&mut self) -> Result<(), ConfigError> {
        // ZooKeeper takes the default of `crl` from Java's own switch.
        let javas = self.properties.take("-Dcom.sun.net.ssl.checkRevocation");
        for setting in [self.take("crl"), self.take("ocsp"), javas].into_iter().flatten() {
            if setting.boolean()? {
                return Err(setting.error(
                    "checking for revoked certificates is not supported; remove the setting to \
                     run without it",
                ));
            }
        }
        self.take("context.supplier.class").map_or(Ok(()), |setting| {
            Err(setting.error("Java classes cannot be loaded; name a key store and a trust store"))
        })
    }

    fn store(&mut self, name: &str) -> Result<Option<StoreFile>, ConfigError> {
        let formats = [("PEM", ()), ("PKCS12", ()), ("JKS", ())];
        self.get(&format!("{name}.type"), |setting| {
            setting.choice(&formats).map_err(|_| {
                setting.error(
                    "only PEM, PKCS12 and JKS stores are supported; convert this one with \
                     `keytool -importkeystore -deststoretype PKCS12`",
                )
            })
        })?;
        let given = self.take(&format!("{name}.password")).map(|setting| setting.value);
        let password = match self.get(&format!("{name}.passwordPath"), Setting::path)? {
            Some(path) => Password::InFile(path),
            None => Password::Given(given.unwrap_or_default().into()),
        };
        let path = self.get(&format!("{name}.location"), Setting::path)?;
        Ok(path.map(|path| StoreFile { path, password }))
    }

    /// `protocol` names the highest version, unless `enabledProtocols` lists them.
    fn versions(&mut self) -> Result<Vec<Version>, ConfigError> {
        let highest = [("TLS", &VERSIONS[..]), ("TLSv1.3", &VERSIONS), ("TLSv1.2", &VERSIONS[1..])];
        let by_protocol = self.get("protocol", |setting| setting.choice(&highest))?;
        let Some(enabled) = self.take("enabledProtocols") else {
            return Ok(by_protocol.unwrap_or(&VERSIONS).to_vec());
        };
        let names = self.listed(&enabled, VERSIONS.map(|it| it.name().to_owned()).to_vec())?;
        Ok(VERSIONS.into_iter().filter(|it| names.iter().any(|name| name == it.name())).collect())
    }

    fn cipher_suites(&mut self, versions: &[Version]) -> Result<Vec<String>, ConfigError> {
        let usable = tls::cipher_suites().filter(|(_, version)| versions.contains(version));
        let usable = usable.map(|(name, _)| name).collect();
        match self.take("ciphersuites") {
            Some(setting) => self.listed(&setting, usable),
            None => Ok(usable),
        }
    }

    /// Those of `usable` that the setting lists. Offering less than it allows exposes nothing.
    fn listed(
        &mut self,
        setting: &Setting,
        mut usable: Vec<String>,
    ) -> Result<Vec<String>, ConfigError> {
        let names = setting.value.split(',').map(str::trim).filter(|name| !name.is_empty());
        let (listed, unusable): (Vec<_>, Vec<_>) =
            names.partition(|name| usable.iter().any(|it| it == name));
        if listed.is_empty() {
            return Err(setting.expected(format_args!("some of {}", usable.join(","))));
        }
        if !unusable.is_empty() {
            let unusable = printable(&unusable.join(","));
            self.properties.warnings.push(format!("{setting}: these are not offered: {unusable}"));
        }
        usable.retain(|name| listed.contains(&name.as_str()));
        Ok(usable)
    }
}
