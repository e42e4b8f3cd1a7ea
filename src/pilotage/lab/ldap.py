"""An image of OpenLDAP's server, for the tests of single sign-on."""

from pilotage.install import host, image_base, oci

IMAGE = f"localhost/openldap:{image_base.SUITE}"


def image() -> oci.Image:
    """Return an image of Debian's slapd."""
    return oci.Image(
        IMAGE, [image_base.layer("slapd")], {"User": "65532", "Env": [f"PATH={host.SYSTEM_PATH}"]}
    )
