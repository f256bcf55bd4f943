"""Which labels say that their value is personal. Keys of JSON and attributes, table headers and prose are read alike.

A label's last words decide, however they are joined: `billingFirstName` and `First name` say the same.
"""

import re
from collections.abc import Iterable
from enum import Enum
from functools import lru_cache

from ..rule import spellings
from .words import word_set


class Label(Enum):
    NAME_PART = "first or last name"
    FULL_NAME = "full name"
    ROLE = "a person, or a record of one"
    NAME = "a name, most often of a thing"
    HALF_NAME = "first or last, of anything"
    ADDRESS = "address"
    STREET = "street, or a line of an address"
    POSTCODE = "postcode"
    BIRTH_DATE = "date of birth"
    NATIONAL_ID = "national id"
    SSN = "social security number"
    PHONE = "phone"
    CARD = "card"
    TRAIT = "not redacted for its label, but a sign that the record is of a person"


KINDS = {
    **dict.fromkeys((Label.NAME_PART, Label.FULL_NAME, Label.ROLE, Label.NAME, Label.HALF_NAME), "person"),
    **dict.fromkeys((Label.ADDRESS, Label.STREET, Label.POSTCODE), "address"),
    Label.BIRTH_DATE: "birth_date",
    Label.NATIONAL_ID: "national_id",
    Label.SSN: "ssn",
    Label.PHONE: "phone",
    Label.CARD: "card",
}

_ROLES = (
    "customer, passenger, patient, guest, traveler, traveller, employee, applicant, candidate, student, recipient, "
    "cardholder, card holder, account holder, policyholder, policy holder, beneficiary, insured, buyer, payee, "
    "spouse, guardian, next of kin, emergency contact, contact person, attendee, addressee, person"
)
_PHRASES = {
    Label.NAME_PART: (
        "first name, last name, given name, given names, family name, middle name, maiden name, birth name, surname, "
        "forename, name first, name last, preferred name, vorname, nachname, familienname, geburtsname, "
        "prénom, prenom, nom de famille, apellido, apellidos, primer nombre, sobrenome, cognome, voornaam, "
        "achternaam, förnamn, efternamn, fornavn, etternavn, efternavn, etunimi, sukunimi, imię, nazwisko, příjmení, "
        "soyad\u0131, фамилия, отчество, 姓氏, 苗字"
    ),
    Label.FULL_NAME: (
        "full name, legal name, real name, holder name, name on card, name on account, nombre completo, "
        "nome completo, nom complet, фио, 氏名, お名前, 宛名, 顧客名, お客様名, フリガナ, 姓名, 收件人, 收货人, "
        "联系人, 성명, 성함, 고객명, 수령인"
    ),
    Label.ROLE: f"{_ROLES}, passengers, guests, travelers, travellers, attendees, bill to, ship to, attn",
    Label.NAME: (
        "user name, display name, contact name, client name, owner name, sender name, member name, account name, "
        "billing name, shipping name, driver name, manager name"
    ),
    Label.ADDRESS: (
        "address, addresses, addr, residence, adresse, anschrift, dirección, direccion, domicilio, endereço, "
        "endereco, indirizzo, adres, adress, osoite, адрес, 住所, 所在地, お届け先, 地址, 住址, 주소, 배송지"
    ),
    Label.STREET: (
        "street, street name, street address, address line, house number, street number, apartment, straße, "
        "strasse, hausnummer, calle, logradouro, straat, ulica, улица, 番地"
    ),
    Label.POSTCODE: (
        "zip, zip code, postcode, postal code, plz, postleitzahl, code postal, código postal, codigo postal, cep, "
        "郵便番号, 邮编, 邮政编码, 우편번호"
    ),
    Label.BIRTH_DATE: (
        "dob, date of birth, birth date, birthday, born, geburtsdatum, geboren, date de naissance, "
        "fecha de nacimiento, fecha nacimiento, data de nascimento, data nascimento, data di nascita, geboortedatum, "
        "födelsedatum, data urodzenia, дата рождения, 生年月日, 誕生日, 出生日期, 出生年月, 生日, 생년월일, 생일"
    ),
    Label.NATIONAL_ID: (
        "passport, passport id, national id, national identity, national identification, identity card, id card, "
        "id number, identity number, personal id, personal number, government id, citizen id, resident id, tax id, "
        "taxpayer id, tax number, tax file, itin, tin, tfn, driver license, drivers license, driver s license, "
        "driver licence, drivers licence, driver s licence, driving licence, driving license, license number, "
        "licence number, national insurance, ni number, nino, nhs, social insurance, sin, medicare, aadhaar, aadhar, "
        "pan number, pan card, voter id, nric, hkid, emirates id, cnic, cpf, dni, nie, nif, curp, "
        "rut, cédula, cedula, pasaporte, passaporte, passaporto, passeport, reisepass, passnummer, ausweisnummer, "
        "personalausweis, steuer id, steuernummer, identifikationsnummer, sozialversicherungsnummer, ahv, "
        "sécurité sociale, codice fiscale, bsn, pesel, personnummer, cpr, fødselsnummer, henkilötunnus, "
        "rodné číslo, kimlik, паспорт, снилс, инн, 旅券番号, パスポート番号, 免許証番号, 身份证, 身份证号, "
        "身份证号码, 身分證字號, 证件号, 证件号码, 护照, 护照号, 护照号码, 護照號碼, 주민등록번호, 주민번호, "
        "여권번호, 면허번호, 외국인등록번호"
    ),
    Label.SSN: "ssn, social security",
    Label.PHONE: (
        "phone, telephone, cellphone, cell, mobile, tel, fax, landline, msisdn, whatsapp, contact number, telefon, "
        "telefonnummer, handynummer, rufnummer, téléphone, tél, teléfono, telefono, telefone, móvil, celular, "
        "cellulare, telefoon, telefoonnummer, puhelin, телефон, тел, 電話, 電話番号, 携帯番号, 电话, 电话号码, "
        "電話號碼, 手机, 手机号, 手机号码, 手機, 联系方式, "
        "전화, 전화번호, 휴대폰, 휴대폰 번호, 핸드폰, 핸드폰 번호, 연락처"
    ),
    Label.CARD: "card number, credit card, cc number, kartennummer, カード番号, 卡号, 카드번호",
    Label.TRAIT: (
        "email, e mail, mail, email address, correo, courriel, age, gender, sex, nationality, salary, job title, "
        "occupation, メール, メールアドレス, 年齢, 性別, 邮箱, 年龄, 性别, 이메일, 나이, 성별"
    ),
}
_ALONE = {
    Label.NAME: "name, nom, nombre, nome, naam, namn, navn, имя, 名前, 名字, 姓, 名, 이름, 성",
    Label.HALF_NAME: "first, last, given, family",
    Label.STREET: "line",
}
"""With a word before them, they are about something else: `tool_name`, `font-family`."""

_QUALIFIERS = ("number", "num", "no", "nr", "value", "kana", "kanji")
_MOST_WORDS = 4
_EVERYDAY = word_set("address addresses addr street phone mobile cell zip born")
_IN_MANY_WORDS = word_set("sin tin itin nie nif rut cep tel nric calle")
"""As triggers by themselves, they would slow the scan."""
_WORD = re.compile(r"[^\W\d_]+")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_FIRST_UNSPACED = "\u3000"
"""Japanese and Chinese put no space between words, and Korean often none."""
_NOT_A_HOME = word_set(
    "ip ipv mac server host network remote local bind listen base memory wallet contract web peer proxy socket virtual"
)


def _by_joined_words(phrases: dict[Label, str]) -> dict[str, Label]:
    return {phrase.replace(" ", ""): label for label, listed in phrases.items() for phrase in listed.split(", ")}


_NAMES_OF_ROLES = {f"{role.replace(' ', '')}name": Label.FULL_NAME for role in _ROLES.split(", ")}
_ENDINGS = _by_joined_words(_PHRASES) | _NAMES_OF_ROLES
_WHOLE = _by_joined_words(_ALONE)
_UNSPACED = [phrase for phrase in _ENDINGS if phrase > _FIRST_UNSPACED]


@lru_cache(maxsize=4096)
def label_of(text: str) -> Label | None:
    words = _WORD.findall(_HUMP.sub(" ", text).lower())
    label = _of_words(words)
    if label is None and words and words[-1] in _QUALIFIERS:
        label = _of_words(words[:-1])
    if label is Label.ADDRESS and len(words) > 1 and words[-2] in _NOT_A_HOME:
        return None
    if label is Label.ADDRESS and text.endswith(("1", "2", "3")):
        return Label.STREET
    # `line` is a line of a file, and `line1` of an address.
    return None if words == ["line"] and not text.endswith(("1", "2")) else label


def _of_words(words: list[str]) -> Label | None:
    for count in range(min(len(words), _MOST_WORDS), 0, -1):
        if label := _ENDINGS.get("".join(words[-count:])):
            return label
    joined = "".join(words)
    if joined.isascii():
        return _WHOLE.get(joined)
    return _WHOLE.get(joined) or next((_ENDINGS[each] for each in _UNSPACED if joined.endswith(each)), None)


def triggers(labels: Iterable[Label], then: str) -> list[str]:
    """Most labels are rare enough to be a trigger by themselves. `then` must follow the others."""
    phrases = [phrase for label in labels for phrase in _PHRASES[label].split(", ")]
    rare = (each.replace(" s ", "'s ") for each in phrases if each not in _EVERYDAY and each not in _IN_MANY_WORDS)
    joined = (phrase.replace(" ", joint) for phrase in rare for joint in ("", " ", "_", "-"))
    apart = (form.format(each) for each in sorted(_IN_MANY_WORDS) for form in ('"{}"', '"{}\\', "{}:", " {} ", ",{},"))
    return [*spellings(*joined, *apart), f"(?:{'|'.join(sorted(_EVERYDAY))}){then}"]


def role_trigger() -> str:
    return f"(?:{_PHRASES[Label.ROLE].replace(', ', '|').replace(' ', '.?')})"
