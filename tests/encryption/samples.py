"""Contents for an `encryption` block."""

PASSPHRASE = "a made-up pass phrasé"


def pbkdf2(name, arguments=f'passphrase = "{PASSPHRASE}"'):
    """A key provider with the fewest iterations that tofu allows, and a method of the same name."""
    return f'key_provider "pbkdf2" "{name}" {{\n{arguments}\niterations = 200000\n}}\n{method("pbkdf2", name)}'


def aws_kms(name, key_id, arguments='key_spec = "AES_256"'):
    return f"""
        key_provider "aws_kms" "{name}" {{
          kms_key_id = "{key_id}"
          skip_credentials_validation = true
          skip_requesting_account_id = true
          {arguments}
        }}
        {method("aws_kms", name)}
    """


def method(kind, name):
    return f'method "aes_gcm" "{name}" {{\nkeys = key_provider.{kind}.{name}\n}}\n'


def targets(name, more=""):
    return "".join(f"{target} {{\nmethod = method.aes_gcm.{name}\n{more}\n}}\n" for target in ("state", "plan"))


def passphrase():
    return pbkdf2("main", f'passphrase = "{PASSPHRASE}"\nhash_function = "sha256"') + targets("main")


def kms(moto):
    return aws_kms("main", create_key(moto)) + targets("main")


def create_key(moto):
    return moto.client("kms").create_key()["KeyMetadata"]["KeyId"]
