//! Who is believed, and under which name.

use rustls::pki_types::UnixTime;
use rustls::server::danger::ClientCertVerifier;
use rustls::{CertificateError, Error};
use zab_server::tls::{self, Credentials, Version};

use crate::workshop::{Workshop, shake_hands};

/// A server whose own certificate the client trusts, and which trusts `trusted`.
fn admit(shop: &Workshop, client: &str, trusted: &str) -> Result<String, Error> {
    let verdicts = [Version::Tls12, Version::Tls13].map(|version| {
        let mut server = shop.settings("ca.pem", trusted);
        server.versions = vec![version];
        shake_hands(&shop.load(client, "ca.crt").unwrap(), &Credentials::load(&server).unwrap())
    });
    assert_eq!(verdicts[0].is_ok(), verdicts[1].is_ok());
    verdicts[0].clone()
}

#[test]
#[ignore = "needs openssl; integration/test.sh runs it"]
fn certificates_of_both_versions_need_a_chain_to_a_trusted_authority() {
    let shop = Workshop::new();
    shop.issue("branch", "ca", "basicConstraints=CA:TRUE");
    shop.self_signed("namesake", "/CN=ca", "");
    for extensions in ["", "extendedKeyUsage=clientAuth"] {
        shop.issue("one", "branch", extensions);
        assert_eq!(admit(&shop, "one.pem", "ca.crt").unwrap(), "CN=one");

        let credentials = shop.load("one.pem", "ca.crt").unwrap();
        let chain = &credentials.key.cert;
        let in_2100 = UnixTime::since_unix_epoch(std::time::Duration::from_secs(4_102_444_800));
        let late = credentials.trust.verify_client_cert(&chain[0], &chain[1..], in_2100);
        assert_eq!(late.unwrap_err(), CertificateError::Expired.into());

        shop.issue("two", "namesake", extensions);
        admit(&shop, "two.pem", "ca.crt").unwrap_err();
    }
    shop.issue("server", "ca", "extendedKeyUsage=serverAuth");
    admit(&shop, "server.pem", "ca.crt").unwrap_err();
}

#[test]
#[ignore = "needs openssl; integration/test.sh runs it"]
fn a_trusted_certificate_that_is_no_authority_vouches_only_for_itself() {
    let shop = Workshop::new();
    for extensions in ["", "basicConstraints=CA:FALSE"] {
        shop.issue("one", "ca", extensions);
        shop.issue("two", "one", "");
        assert_eq!(admit(&shop, "one.pem", "one.crt").unwrap(), "CN=one");
        admit(&shop, "two.pem", "one.crt").unwrap_err();
        admit(&shop, "two.pem", "ca.crt").unwrap_err();
    }
}

#[test]
#[ignore = "needs openssl; integration/test.sh runs it"]
fn a_key_is_believed_only_for_what_its_certificate_allows() {
    let shop = Workshop::new();
    for (usage, may_log_in, may_vouch) in
        [("digitalSignature", true, false), ("keyCertSign", false, true)]
    {
        shop.issue("one", "ca", &format!("keyUsage={usage}"));
        assert_eq!(admit(&shop, "one.pem", "ca.crt").is_ok(), may_log_in, "{usage}");

        shop.issue("branch", "ca", &format!("basicConstraints=CA:TRUE\nkeyUsage={usage}"));
        shop.issue("two", "branch", "");
        for trusted in ["ca.crt", "branch.crt"] {
            assert_eq!(admit(&shop, "two.pem", trusted).is_ok(), may_vouch, "{usage} {trusted}");
        }
    }
}

#[test]
#[ignore = "needs openssl; integration/test.sh runs it"]
fn a_name_in_an_older_encoding_is_not_taken_for_another() {
    let shop = Workshop::new();
    shop.write("old.cnf", "[req]\ndistinguished_name=names\nstring_mask=default\n[names]\n");
    // Two in Latin-1, and one whose bytes in UTF-16 are those of "root" in ASCII.
    for name in ["CN=Müller", "CN=Möller", "CN=牯潴"] {
        shop.self_signed("one", &format!("/{name}"), "-config old.cnf");
        assert_eq!(tls::subject(&shop.certificate("one")).unwrap(), name);
    }
}

#[test]
#[ignore = "needs Java and openssl; integration/test.sh runs it"]
fn subjects_are_written_as_java_writes_them() {
    let subjects = [
        "/C=DE/ST=Bayern/L=München/street=Weg 1/O=Acme, Inc./OU=ops/CN=zk",
        "/DC=org/DC=example/UID=7+CN=two parts",
        "/CN=x/emailAddress=x@example.org/serialNumber=12/title=Dr",
        r#"/O=  padded  /OU=#1 "a" <b>;c=d\+e\\f/CN=日本"#,
    ];
    let shop = Workshop::new();
    let mut ours = String::new();
    for (index, subject) in subjects.iter().enumerate() {
        shop.self_signed(&index.to_string(), subject, "-multivalue-rdn");
        ours += &(tls::subject(&shop.certificate(&index.to_string())).unwrap() + "\n");
    }
    shop.write(
        "Subjects.java",
        r#"import java.security.cert.*;
        class Subjects {
            public static void main(String[] arguments) throws Exception {
                for (var it : CertificateFactory.getInstance("X.509").generateCertificates(System.in))
                    System.out.println(((X509Certificate) it).getSubjectX500Principal().getName());
            }
        }"#,
    );
    assert_eq!(ours, shop.run("cat [0-9].crt | java -XX:TieredStopAtLevel=1 Subjects.java"));
}

#[test]
#[ignore = "needs openssl; integration/test.sh runs it"]
fn a_host_is_named_by_the_alternative_names_or_else_by_the_common_name() {
    let shop = Workshop::new();
    shop.issue("zk1", "ca", "");
    shop.issue("zk2", "ca", "subjectAltName=DNS:*.Example.org,IP:10.0.0.2,IP:2001:db8::2");
    for (name, host, named) in [
        ("zk1", "ZK1", true),
        ("zk1", "zk2", false),
        ("zk2", "zk2", false),
        ("zk2", "zk2.example.org", true),
        ("zk2", "a.zk2.example.org", false),
        ("zk2", "example.org", false),
        ("zk2", "10.0.0.2", true),
        ("zk2", "::ffff:10.0.0.2", true),
        ("zk2", "10.0.0.3", false),
        ("zk2", "2001:db8:0::2", true),
    ] {
        assert_eq!(tls::names_host(&shop.certificate(name), host), named, "{name} {host}");
    }
}
