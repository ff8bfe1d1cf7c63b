"""Secrets in untrusted text are masked, and ordinary errors are left alone."""

import random
import string

import pytest

from router.model.credentials import redact
from router.model.inert import mask

CHANCE = random.Random(7)


def made_up(length, alphabet=string.ascii_letters + string.digits):
    return "".join(CHANCE.choices(alphabet, k=length))


HEX = made_up(32, "0123456789abcdef")
UUID = f"{HEX[:8]}-{HEX[8:12]}-{HEX[12:16]}-{HEX[16:20]}-{HEX[20:]}"
PASSWORDS = [
    "hunter2",
    "swordfish",
    "p@ss/w0rd!",
    "x9",
    "Tr0ub4dor&3",
    "1234567",
    "$ecr3t#(a",
    "pä55",
]
TOKENS = [HEX, UUID, made_up(24), made_up(26, string.ascii_lowercase + string.digits)]

# Anything is a secret here.
PASSWORD_PLACES = r"""
aws_secret_access_key = {}
{'SecretAccessKey': '{}', 'Region': 'eu'}
{"db":{"password":"{}","port":5432}}
body="{\"client_secret\": \"{}\"}"
AccountName=shop;AccountKey={};EndpointSuffix=core.example
Server=db;Uid=sa;Pwd={};Database=shop
DRIVER=x;UID=sa;PWD={};
host=db user=shop password={} dbname=shop
SECRET_KEY={}
SECRET_KEY_BASE: {}
export PGPASSWORD={}
DB_PASS={}
new_password={}
CACHE_PASSWORD={}
test_password={}
DB_PASSWORD_REPLICA={}
TWINE_TOKEN={}
ENV DB_PASSWORD {}
{'user': 'shop', 'pass': '{}'}
smtp.login('shop', '{}')
openssl rsa -passin pass:{}
-Dspring.datasource.password={}
Config(user='shop', password='{}')
Config { password: Some("{}") }
{:password=>"{}"}
{User:shop Password:{}}
password: str = "{}"
os.environ["API_KEY"] = "{}"
assert password == '{}'
<password>{}</password>
<add key="ApiKey" value="{}"/>
{"name": "DB_PASSWORD", "value": "{}"}
[('x-api-key', '{}')]
x-api-key: {}
PRIVATE-TOKEN: {}
{"X-Auth-Token":["{}"]}
Authorization: Basic {}
{'Authorization': 'Bearer {}'}
//registry.example/:_authToken={}
deploy --password {} --verbose
deploy --api-key={}
Command '['deploy', '--password', '{}']' returned 1
keytool -storepass {}
curl -sS -u shop:{} https://files.example
['curl', '--user', 'shop:{}', 'https://files.example']
mysql -u root -p{} shop
docker login -u shop -p {} images.example
sshpass -p '{}' ssh -p 22 board
redis-cli -h db -a {} ping
echo {} | docker login --password-stdin
get(url, auth=('shop', '{}'))
CREATE USER shop WITH PASSWORD '{}'
CREATE USER shop IDENTIFIED BY '{}'
postgresql://shop:{}@db.example:5432/shop
redis://:{}@db/0
https://me@shop.example:{}@files.example/till@1.0
shop:{}@tcp(db:3306)/shop
https://files.example/a?user=shop&password={}&page=2
test_login[password={}]
conn.setPassword("{}")
password = '''{}'''
Account(user='shop', pw='{}')
the password for shop is '{}'
password changed to '{}'
machine files.example login shop password {}
smbclient //files/share -U shop%{}
lftp -u shop,{} files.example
security unlock-keychain -p {} build.keychain
signtool sign /f a.pfx /p {} a.exe
ssh-keygen -N '{}' -f key
ConvertTo-SecureString '{}' -AsPlainText
gh secret set DEPLOY --body {}
echo '{}' | sudo chpasswd
htpasswd -b users.txt shop {}
htpasswd -nbB -C 10 shop {}
['mosquitto_passwd', '-c', '-b', 'users.txt', 'shop', '{}']
rabbitmqctl add_user shop {}
net user shop {} /add
net use Z: \\files\share /user:SHOP\ci {}
openssl passwd -6 {}
openssl enc -aes-256-cbc -k {} -in a
db.example:5432:till:shop:{}
*:*:*:shop:{}
['AUTH', '{}']
SALT={}
echo {} | sudo -S ls
sudo -S ls <<< {}
WIFI_PSK={}
credentials shop:{}
skopeo copy --src-creds shop:{} a b
setx API_TOKEN {}
#define API_KEY "{}"
os.getenv("DB_PASSWORD", "{}")
const apiKey: string = "{}";
char password[32] = "{}";
password: Optional[str] = "{}"
password = `{}`
DB_PASSWORD ?= {}
{&quot;password&quot;:&quot;{}&quot;}
%22password%22%3A%22{}%22
{\u0022password\u0022:\u0022{}\u0022}
https%3A%2F%2Fshop%3A{}%40files.example
https:\/\/shop:{}@files.example\/a
<key>password</key><string>{}</string>
<password><![CDATA[{}]]></password>
<wsse:Password Type="text">{}</wsse:Password>
new NetworkCredential("shop", "{}")
getConnection(url, "shop", "{}")
SecretStr('{}')
::add-mask::{}
test_open[shop:{}@tcp(db:3306)/shop]
""".strip().splitlines()
# What looks generated is a secret here.
TOKEN_PLACES = """
MY_TOKEN={}
MAPS_KEY={}
API_KEY_MAPS={}
token: {}
invalid token {}
Incorrect API key provided: {}
Bearer {}
vault --token {}
-Dsonar.login={}
wandb login {}
PASSWORD is set to {}
{"auth": "{}"}
https://{}@git.example/shop.git
curl -u {}: https://files.example
https://files.example/a?X-Amz-Signature={}&page=2
https://maps.example/a?key={}
https://shop.example/back?code={}
?sv=2024&sig={}
JSESSIONID={}
AUTH {}
AUTH shop {}
requirepass {}
salt={}
HMAC={}
https://hooks.slack.com/services/{}
https://discord.com/api/webhooks/{}
https://chat.example/hooks/{}
https://open.example/open-apis/bot/v2/hook/{}
https://outlook.office.com/webhook/{}
Max retries exceeded with url: /api/webhooks/{}
""".strip().splitlines()


@pytest.mark.parametrize(
    ("place", "secrets"),
    [(x, [*PASSWORDS, HEX]) for x in PASSWORD_PLACES] + [(x, TOKENS) for x in TOKEN_PLACES],
)
def test_a_secret_is_masked_and_nothing_around_it(place, secrets):
    line = f"failed with {place} today"
    masked = {mask(line.replace("{}", secret)) for secret in secrets}
    assert masked == {line.replace("{}", "***")}
    assert set(map(mask, masked)) == masked


BODY = [made_up(64) for _ in range(3)] + ["c2hvcA=="]
BEGIN, END = (f"-----{word} RSA PRIVATE KEY-----" for word in ("BEGIN", "END"))
ENCRYPTED = [BEGIN, "Proc-Type: 4,ENCRYPTED", f"DEK-Info: AES-128-CBC,{HEX}", "", *BODY]


@pytest.mark.parametrize("joint", ["\n", "\\n", "\nE    ", "\n+ ", " "])
def test_a_private_key_is_masked_even_in_part(joint):
    assert mask(f"bad {joint.join([*ENCRYPTED, END])} here") == "bad *** here"
    assert mask(f"bad {joint.join(ENCRYPTED)}\nno such file") == "bad ***\nno such file"
    assert not any(line in mask(joint.join([*BODY, END])) for line in BODY)


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("Cookie: sid=a1; theme=dark\nHost: shop", "Cookie: ***\nHost: shop"),
        ("{'Set-Cookie': 'id=a1; Path=/'}", "{'Set-Cookie': '***'}"),
        ("get(cookies={'id': 'a1'})", "get(cookies=***)"),
        ("curl -b 'id=a1; b=2' shop", "curl -b '***' shop"),
        ("db:\n  password: correct horse\n  port: 1", "db:\n  password: ***\n  port: 1"),
        ("password: |\n  swordfish\nport: 1", "password: |\n  ***\nport: 1"),
        ("- name: API_KEY\n  value: abc", "- name: API_KEY\n  value: ***"),
        ("Server=db;Password=two words;Port=1", "Server=db;Password=***;Port=1"),
        ('"password": "a \\" b" here', '"password": "***" here'),
        ("CODECOV_TOKEN=abc123 make", "CODECOV_TOKEN=*** make"),
        (f"https://{HEX}:x-oauth-basic@git.example/a", "https://***:***@git.example/a"),
        ("header Basic c2hvcDpodW50ZXIy sent", "header Basic *** sent"),
        ("secrets={'db': 'a', 'mail': 'b'} given", "secrets=*** given"),
        ("password=1234", "password=***"),
        ("İİ password=abc", "İİ password=***"),
        (f"https://chat.example/bot1234567:{HEX}/send", "https://chat.example/***"),
        (
            f"https://hooks.slack.com/services/T0AB1/B0CD2/{HEX}.",
            "https://hooks.slack.com/services/***.",
        ),
        (f"https://files.example/share/{made_up(32)}/a", "https://files.example/share/***/a"),
        *((f"got {prefix}{HEX}", "got ***") for prefix in ("ghp_", "github_pat_", "xoxb-", "hf_")),
    ],
)
def test_a_secret_of_several_parts_is_masked_whole(text, masked):
    assert mask(text) == masked


@pytest.mark.parametrize("signs", ["", "+/", "-_"])
@pytest.mark.parametrize(("length", "least"), [(24, 0.9), (40, 0.94), (64, 0.97)])
def test_most_random_strings_are_masked_without_a_label(signs, length, least):
    chance, alphabet = random.Random(1), string.ascii_letters + string.digits + signs
    secrets = ["".join(chance.choices(alphabet, k=length)) for _ in range(500)]
    assert sum(mask(f"got '{secret}'") == "got '***'" for secret in secrets) >= least * len(secrets)


@pytest.mark.parametrize(
    ("place", "secret"),
    [
        ("postgres://shop:{}@db.example:5432/shop", "1234/xYzq"),
        ("amqp://shop:{}@rabbit/till", "99#bottles"),
        ("the password is {} for shop", "sunshine"),
        ("the password for shop was {}.", "letmein"),
        ("ipmitool -U admin -P {} power on", "plum9tree"),
        ("sqlplus shop/{}@till", "tiger"),
        (r"net use \\files\share {} /user:ci", "tiger"),
        ("PIN={}", "4829"),
        ("unlock --pin {}", "482913"),
        ("{{'otp': '{}'}}", "482913"),
        (
            "mnemonic: {}.",
            "ripple lucky fetch ocean banner sweet glove twin oak abuse crisp hollow",
        ),
        ("AUTH PLAIN {}", "AGNpAHBsdW0="),
        ("wget --user shop:{} a", "plum9tree"),
        ("proxy shop:{}@proxy.example", "plum9tree"),
        ("shop:{}:19000", f"$6$salt${HEX}"),
    ],
)
def test_a_password_that_reads_like_something_else_is_masked(place, secret):
    assert mask(place.format(secret)) == place.format("***")


ORDINARY = rf"""
Unknown operator <EdgeOpOverload: quantized_decomposed.quantize_per_tensor.default> for TOSA-0.80+BI
fatal: bad object {HEX}01234567 in run {UUID}
images.example/shop:1.2@sha256:{HEX}{HEX} docker://images.example:5000/shop:v1@sha256:{HEX}
/root/.triton/cache/{made_up(43)}/add.so and C:\Temp\{made_up(24)}\a.obj
/tmp/torchinductor_ci/c5/c5{made_up(49, string.ascii_lowercase + "234567")}.py
integrity checksum failed: wanted sha512-{made_up(86)}== and h1:{made_up(43)}=
undefined symbol: _ZN3c104impl8GPUTrace13gpuTraceStateE _ZNSt6vectorIiSaIiEE9push_backERKi
unresolved external symbol ?what@exception@std@@UEBAPEBDXZ
Cijk_Ailk_Bljk_HHS_BH_MT128x128x32_MI16x16x16x1_SN sm80_xmma_gemm_f16f16_f16f32_f32_tn_n
XNNPACKConv2dNHWCInt8Test.QS8PerChannel3x3 VK_ERROR_OUT_OF_DEVICE_MEMORY
test_keys.py::test_sig[token=3] test_auth.py::test_password[empty-True] auth::token::tests::parse
test_secret: assert 1 == 2
test_attention[key=float16-seq128x64] test_pass[pass=FuseBatchNorm2d]
eos_token=151645 pad_token='<|endoftext|>' EOS_TOKEN=128001 bos_token: <s> max_tokens=4096
token=151645 tokens=[1, 2] token_ids=[15496, 11] tokenizer=Llama3Tokenizer token='▁the'
unexpected token: identifier_expected, Unexpected token '<', token: 'float32'
KeyError: 'x' KeyError: 'password' key=weight key='layers.0.attention.wq.weight' key=conv2d_3
Missing key(s) in state_dict: "features.0.conv1x1.weight", key: block12.conv3x3.bias
Unexpected key model.layers.31.self_attn.k_proj.weight, dispatch key: AutogradCUDA
Cache not found for key: Linux-pip-{HEX}
cache_key={HEX} sort_keys=True monkey=patch1234
signature: (Tensor self, int dim) -> Tensor, sig=11
Pass: ConvertToLinearPass, PASS: test_add_2d, RUN_PASS=FuseOps, pass=3 fail=1
password: field required, password: None, password='', password=$DB_PASSWORD, api_key=<redacted>
connect(password=password, api_key=self.api_key, secret=os.environ["SECRET"], token=get_token())
password authentication failed for user "shop": the password must have 8 characters
columns ['user', 'password', 'email']
GITHUB_TOKEN: unbound variable
Error loading credentials: permission denied, persist-credentials: false
secret "db-login" not found in src/secrets.py:12: error
PWD=/work/shop OLDPWD=/work SSH_KEY_PATH=/home/ci/.ssh/id_rsa PASSWORD_FILE=/run/db
docker login --password-stdin --username shop; docker run -u 1000:1000 -p 80:80; mkdir -p out
ssh://git@git.example:22/shop.git git@git.example:shop/till.git https://files.example:8443/@shop/a@1
git+https://git.example/shop.git@{HEX} https://git.example/shop/commit/{HEX}
https://docs.example/webhooks/using-webhooks/handling-deliveries .git/hooks/pre-commit2
Basic AutoGrad checks need TOKEN_LIMIT=4096k IMAGE_TOKEN=32000 pass=fold_qdq_v2
the password is incorrect, password is too short, password was rejected, password is mandatory
password is set to expire, password is blank, password is not-set, password is unavailable
getPassword("Enter it"), set_secret("name", value), conv(ph=1, pw=2), login: shop, login failed
docker run -u root -p 8080:80 a; psql -U shop -p 5432; journalctl -u shop -p err
http://localhost:8080/me@shop.example http://npm:4873/till@4.17.21 http://hub:5000/a@sha256:{HEX}
http://shop:8080/users/me@shop.example http://shop:8080?to=me@shop.example
Missing key: w8a8g128, Unexpected token: resnet50
pytorch pin: {HEX} NIGHTLY_PIN=20250601 pin=13 pin_memory=True spin=10000 seed=12345678901234567
unknown mnemonic: vfmadd231ps, salt: command not found, basalt=rock123, SALT is not set
random seed 42 was used for the first test and then the rest were never run here
AUTH failed, AUTH LOGIN failed, ['AUTH', 'PING'], hmac=HmacSHA256, jwt=HS256
auth: db:5432, login: https://shop.example, credentials file:/home/a, credentials arn:aws:iam::1:a
src/a.cpp:1432:run:error:bad; net user shop /add; net use Z: \\a\b /user:ci /persistent:no
set HF_TOKEN to access it; define API_KEY before use; rsync -a host1:folder2 .
no field `password` on type `User`, <key>Key</key><string>Shop</string>
--- FAIL: TestBasicAuth (0.00s), test_api_key gw1-of2, db_password (0.25s)
exit code=137, status code: 500, session=3, Bearer token is missing
""".strip().splitlines()


@pytest.mark.parametrize("text", ORDINARY)
def test_an_ordinary_error_is_kept(text):
    assert mask(text) == text


@pytest.mark.parametrize("pair", ["arm={}", "{}", "arm={}/", "arm={}?thread_id=7"])
def test_the_bots_own_webhooks_are_redacted(monkeypatch, pair):
    address = "http://chat.example/in/12/plain-words"
    monkeypatch.setenv("DISCORD_WEBHOOKS", f"a=https://b.example/c\n {pair.format(address)}")
    assert redact(f"{address}/messages/3 arm") in ("***/messages/3 arm", "***messages/3 arm")
    assert redact("url: /in/12/plain-words?wait=true") == "url: /in/12/***?wait=true"
